# Configurations that use what the other version has no field for, or spells differently.
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: classic
  annotations: {note: kept}
spec:
  variables:
    - {name: GREETING, value: welcome}
  scopes:
    - name: east
      type: example.test/v1.Zone
  components:
    - componentName: storefront
      instanceName: storefront-main
      applicationScopes: [east]
      parameterValues:
        - {name: greeting, value: "[fromVariable(GREETING)]"}
      traits:
        - name: throttle
          properties: {rate: 10}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: dialects}
spec:
  components:
    - name: storefront
      instanceName: listed
      traits:
        - name: throttle
          properties:
            - {name: rate, value: 10}
    - componentName: storefront
      instanceName: valued
      traits:
        - name: throttle
          parameterValues:
            - {name: rate, value: 10}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata:
  name: modern
  annotations: {note: kept}
spec:
  components:
    - componentName: checkout
      dataOutputs:
        - {name: address, fieldPath: status.address}
      traits:
        - trait:
            apiVersion: core.oam.dev/v1alpha2
            kind: ManualScalerTrait
            metadata: {labels: {team: payments}}
            spec: {replicaCount: 3}
        - trait:
            name: throttle
            properties: {rate: 10}
      scopes:
        - scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: shop-health}
    - revisionName: checkout-v1
      dataInputs:
        - valueFrom: {dataOutputName: address}
          toFieldPaths: ["spec.containers[0].image"]

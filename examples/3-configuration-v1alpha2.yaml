# What an application operator writes in v1alpha2: a scope, and a configuration that joins it.
apiVersion: core.oam.dev/v1alpha2
kind: HealthScope
metadata:
  name: reviews-health
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata:
  name: book-reviews
  annotations:
    description: The review service, in production.
spec:
  components:
    - componentName: reviews
      parameterValues:
        - name: image
          value: example.com/bookshop/reviews:2.1
      traits:
        - trait:
            apiVersion: core.oam.dev/v1alpha2
            kind: ManualScalerTrait
            spec:
              replicaCount: 3
      scopes:
        - scopeRef:
            apiVersion: core.oam.dev/v1alpha2
            kind: HealthScope
            name: reviews-health

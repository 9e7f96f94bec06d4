# Manifests that the server accepts, although a plain reading of the definitions' schemas would not.
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: variables, creationTimestamp: null, labels: null}
spec:
  variables: [{name: two, value: 2}, {name: host, value: a.example.com}, {name: node, value: {size: 1}}]
  components:
    - componentName: storefront
      instanceName: shop
      traits:
        - {name: manual-scaler, properties: {replicaCount: "[fromVariable(two)]"}}
        - {name: ingress, parameterValues: {hostname: "[fromVariable(host)]"}}
        - {name: rate-limit, properties: [{name: perSecond, value: "200"}, {name: burst, fromParam: two}]}
        - {name: listed, properties: {count: "3"}}
        - name: tangled
          properties:
            tree: {size: 1, next: {next: "[fromVariable(node)]"}}
            mode: fast
            either: "[fromVariable(two)]"
            pair: [1, "[fromVariable(two)]"]
            notText: "[fromVariable(two)]"
            shouted: LOUD
            headers: {host: a, x-team: b}
            secure: true
            key: k
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: inputs}
spec:
  components:
    - componentName: storefront
      instanceName: first
      dataOutputs: [{name: count, fieldPath: status.replicas}]
      traits:
        - trait: {name: route, properties: {port: web, scheme: "", weight: null}}
        - trait: {name: security-context, properties: null}
        - trait: {name: resources, properties: {requests: {cpu: 100m}}}
    - componentName: storefront
      instanceName: second
      traits:
        - trait: {name: rate-limit, properties: {perSecond: ""}}
          dataInputs: [{valueFrom: {dataOutputName: count}, toFieldPaths: [spec.perSecond]}]
---
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: passed-on}
spec:
  components: [{name: a, type: settings, properties: {colour: red, undeclared: reaches the output}}]
---
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: overridden}
spec:
  components: [{name: a, type: shop-service, properties: {memory: 1Gi}}]
  policies: [{name: images, type: override, properties: {components: [{name: a, properties: {image: a}}]}}]
---
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: fed}
spec:
  components:
    - {name: a, type: shop-service, properties: {image: a}, outputs: [{name: image, valueFrom: output.metadata.name}]}
    - {name: b, type: shop-service, inputs: [{from: image, parameterKey: image}]}
  workflow:
    steps: [{type: apply-component, properties: {component: a}}, {type: apply-component, properties: {component: b}}]

# A comment such as "error FIELD at TEXT" expects a diagnostic on its line, in the column where TEXT starts.
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: web
  lables: {a: b} # error metadata.lables at lables
spec:
  workloadType: core.oam.dev/v1alpha1.Server
  parameters:
    - {description: "é😀", name: greeting, type: strnig} # error spec.parameters[0].type at strnig
  containers:
    - name: web
      image: web
      ports:
        - name: http
          containerPort: 80
      ports: [{name: http, containerPort: 80}] # error spec.containers[0].ports at ports
    - name: side # error spec.containers[1].image at name
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: older
spec:
  components:
    - componentName: web
      instanceName: a
      parameterValues:
        - name: greting # error spec.components[0].parameterValues[0].name at greting
          value: hello
      traits:
        - name: manual-scaler
          properties:
            replicaCount: many # error spec.components[0].traits[0].properties.replicaCount at many
            a.b: 1 # error spec.components[0].traits[0].properties.a.b at a.b
        - name: ingres # error spec.components[0].traits[1].name at ingres
    - componentName: wbe # warning spec.components[1].componentName at wbe
      instanceName: b
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    data: &shared
      probe-interval: soon # error spec.probe-interval at soon # warning spec.probe-interval at soon
      probe-timeout: overridden
  - apiVersion: core.oam.dev/v1alpha2
    kind: HealthScope
    metadata: {name: merged}
    spec:
      <<: *shared
      probe-timeout: 5 # warning spec.probe-timeout at 5
  - apiVersion: core.oam.dev/v1alpha2
    kind: HealthScope
    metadata:
      name: labelled
      labels:
        example.com/version: 1 # error metadata.labels.example.com/version at 1
  - apiVersion: core.oam.dev/v1alpha2
    kind: Component
    metadata: {name: api}
    spec:
      workload:
        apiVersion: core.oam.dev/v1alpha2
        kind: ContainerizedWorkload
        spec:
          containers:
            - name: api
              image: api
              prots: [] # error spec.workload.spec.containers[0].prots at prots
  - apiVersion: core.oam.dev/v1alpha2
    kind: ManualScalerTrait
    metadata:
      name: scale
      namespace: Shop # error metadata.namespace at Shop
    spec: # error spec.replicaCount at spec
      workloadRef: {apiVersion: apps/v1, kind: Deployment, name: a}

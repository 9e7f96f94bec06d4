apiVersion: data.example.com/v1
kind: Backup
metadata: {name: nightly}
spec:
  members: [{apiVersion: v1, kind: Pod, name: someone-else}]
---
apiVersion: core.oam.dev/v1alpha2
kind: HealthScope
metadata: {name: health}
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: database}
spec:
  workload: {apiVersion: data.example.com/v1, kind: Cassandra, spec: {size: 1}}
  parameters: [{name: size, fieldPaths: [spec.size]}]
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: api}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers:
        - {name: api, image: "example.com/api:1", env: [{name: DATABASE, value: unset}], ports: [{name: http, containerPort: 80}]}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: shop}
spec:
  components:
    - componentName: api
      dataInputs: [{valueFrom: {dataOutputName: address}, toFieldPaths: ["spec.containers[0].env[0].value"]}]
      traits:
        - trait: {apiVersion: core.oam.dev/v1alpha2, kind: ManualScalerTrait, spec: {replicaCount: 3}}
        - trait: {apiVersion: data.example.com/v1, kind: Route, spec: {host: shop.example.com}}
      scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: health}}]
    - componentName: api
      instanceName: mailer
      dependencies: [api]
    - componentName: database
      parameterValues: [{name: size, value: 3}]
      dataOutputs: [{name: address, fieldPath: status.address, conditions: [{op: eq, fieldPath: status.phase, value: up}]}]
      scopes: [{scopeRef: {apiVersion: data.example.com/v1, kind: Backup, name: nightly}}]

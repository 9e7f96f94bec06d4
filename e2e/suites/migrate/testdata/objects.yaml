apiVersion: core.oam.dev/v1alpha2
kind: TraitDefinition
metadata:
  name: poddisruptionbudgets.policy
  finalizers: [example.com/keep]
spec:
  definitionRef: {name: poddisruptionbudgets.policy}
---
# It has the name of a built-in.
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: ingress, namespace: oam-system}
spec:
  appliesTo: [core.oam.dev/v1alpha1.Worker]
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata:
  name: web
  labels: {tier: front}
  annotations: {note: kept}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers: [{name: web, image: example.com/web}]
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata:
  name: shop
  finalizers: [example.com/keep]
spec:
  components: [{componentName: web}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: workload}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers: [{name: web, image: example.com/web}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: workload}

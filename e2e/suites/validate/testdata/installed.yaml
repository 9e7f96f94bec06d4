# What the cases of cases.yaml are checked against. Each object is valid, and follows those that it uses.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: strict, labels: {oam.dev/references: strict}}
---
apiVersion: v1
kind: Namespace
metadata: {name: lenient, labels: {oam.dev/references: lenient}}
---
apiVersion: v1
kind: Namespace
metadata: {name: mislabelled, labels: {oam.dev/references: strikt}}
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: throttle, namespace: oam-system}
spec:
  appliesTo: [core.oam.dev/v1alpha1.Server]
  properties: '{"type": "object", "required": ["rate"], "properties": {"rate": {"type": "integer", "minimum": 1}}}'
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: web, namespace: shop}
spec:
  workloadType: core.oam.dev/v1alpha1.Server
  parameters:
    - {name: greeting, type: string, default: hello}
    - {name: port, type: number, default: 80}
  containers:
    - {name: web, image: web, ports: [{name: http, containerPort: 80}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: mailer, namespace: shop}
spec:
  workloadType: core.oam.dev/v1alpha1.Worker
  containers: [{name: mailer, image: mailer}]
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: api, namespace: shop}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec: {containers: [{name: api}]}
  parameters:
    - {name: image, required: true, fieldPaths: ["spec.containers[0].image"]}
---
apiVersion: core.oam.dev/v1alpha2
kind: HealthScope
metadata: {name: health, namespace: shop}
spec: {}

# All that the objects of kinds.yaml refer to, so that the reference checks, which no CRD has, find nothing.
# A v1alpha1 definition that declares no properties accepts any, and needs no schema from the cluster.
apiVersion: core.oam.dev/v1alpha1
kind: WorkloadType
metadata: {name: function}
spec: {group: example.com, version: v1, names: {kind: Function}}
---
apiVersion: core.oam.dev/v1alpha1
kind: WorkloadType
metadata: {name: job}
spec: {group: example.com, version: v1, names: {kind: Job}}
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: route}
spec: {type: example.com/v1.Route}
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: scaler}
spec: {}
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: web}
spec:
  workload: {apiVersion: example.com/v1, kind: Function}
  parameters: [{name: image, fieldPaths: [spec.image]}]
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: db}
spec:
  workload: {apiVersion: example.com/v1, kind: Job}

# A workload and a trait as objects of their own, as a controller creates them from a configuration.
apiVersion: core.oam.dev/v1alpha2
kind: ContainerizedWorkload
metadata:
  name: cover-resizer
spec:
  containers:
    - name: resizer
      image: example.com/bookshop/cover-resizer:0.9
      resources:
        cpu:
          required: 250m
        memory:
          required: 256Mi
      env:
        - name: MAX_WIDTH
          value: "800"
---
apiVersion: core.oam.dev/v1alpha2
kind: ManualScalerTrait
metadata:
  name: cover-resizer
spec:
  replicaCount: 2
  workloadRef:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    name: cover-resizer

apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: NAME
spec:
  workloadType: core.oam.dev/v1alpha1.Worker
  containers:
    - name: main
      image: example.com/worker:1

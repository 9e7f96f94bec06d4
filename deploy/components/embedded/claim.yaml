apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: oam-apiserver
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}

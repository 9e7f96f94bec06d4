# The identity that the server runs as. kubectl applies a folder in
# alphabetical order, so this file comes before those that refer to it.
apiVersion: v1
kind: Namespace
metadata:
  name: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: oam-apiserver
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver

# Lets the server write the ConfigMap that records which store holds the cluster's objects.
# The ConfigMap is in no manifest, so that it outlasts `kubectl delete -k`. The server
# creates it by server-side apply, for which RBAC does limit `create` to one name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: oam-apiserver:store-record
  namespace: kube-system
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [oam-apiserver-store]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: oam-apiserver:store-record
  namespace: kube-system
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: oam-apiserver:store-record
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver

# Lets the server ask the cluster who a caller is (TokenReview) and what they
# may do (SubjectAccessReview).
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver:auth-delegator
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver
---
# Lets it read the ConfigMap that holds the front proxy's CA and header names.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: oam-apiserver:authentication-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver
---
# The aggregator runs no admission for us, so the server itself refuses writes
# to namespaces that are missing or terminating.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oam-apiserver
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver

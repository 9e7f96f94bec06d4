# The server fills this. It exists beforehand because RBAC cannot limit `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: oam-apiserver-certificates
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
    app.kubernetes.io/component: own-certificates
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: oam-apiserver:certificates
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
    app.kubernetes.io/component: own-certificates
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [oam-apiserver-certificates]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: oam-apiserver:certificates
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
    app.kubernetes.io/component: own-certificates
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: oam-apiserver:certificates
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:ca-bundle
  labels:
    app.kubernetes.io/name: oam-apiserver
    app.kubernetes.io/component: own-certificates
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames:
      - v1alpha1.core.oam.dev
      - v1alpha2.core.oam.dev
      - v1beta1.core.oam.dev
      - v1alpha1.catalog.oam.dev
      - v1alpha1.packages.oam.dev
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver:ca-bundle
  labels:
    app.kubernetes.io/name: oam-apiserver
    app.kubernetes.io/component: own-certificates
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oam-apiserver:ca-bundle
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver

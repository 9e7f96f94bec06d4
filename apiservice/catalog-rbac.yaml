# Lets the server annotate the catalog's APIService, which makes the cluster see
# a new capability at once. Without it that takes up to a minute.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:catalog-announcer
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.catalog.oam.dev]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver:catalog-announcer
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oam-apiserver:catalog-announcer
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver
---
# Every user may see what the platform offers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:capabilities-reader
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [catalog.oam.dev]
    resources: [capabilities, capabilities/schema]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver:capabilities-reader
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oam-apiserver:capabilities-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
---
# Whoever has view, edit or admin in a namespace may list the uses there. Their
# resources come and go with the capabilities, hence the wildcard. A use shows
# parts of a configuration and a component, so the two rights go together.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:uses-reader
  labels:
    app.kubernetes.io/name: oam-apiserver
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [catalog.oam.dev]
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [core.oam.dev, packages.oam.dev]
    resources: ["*"]
    verbs: [get, list, watch]

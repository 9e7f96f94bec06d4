# The controller tries such an object as each of its writers, and whoever may act as anyone is an administrator anyway.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-controller-any-kind
  labels:
    app.kubernetes.io/name: oam-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: oam-controller, namespace: oam-system}

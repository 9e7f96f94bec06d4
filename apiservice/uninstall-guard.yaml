# Lets the server keep its APIServices from being deleted during and shortly after an outage. It annotates them,
# and creates an admission policy that is in no manifest, so that the policy outlasts `kubectl delete -k`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:uninstall-guard
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.core.oam.dev, v1alpha2.core.oam.dev, v1beta1.core.oam.dev, v1alpha1.packages.oam.dev]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [oam-apiserver-uninstall-guard, oam-apiserver-uninstall-guard-collector]
    verbs: [create, patch]
  # The author of a policy has to be allowed to read its params.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver:uninstall-guard
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oam-apiserver:uninstall-guard
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver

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
# The aggregator runs no admission for us, so the server applies the cluster's
# namespace rule, webhooks, policies and quotas itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [""]
    resources: [namespaces, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [resourcequotas/status]
    verbs: [update]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list, watch]
  # A webhook's Service may be an ExternalName.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # To find the CRDs that the server's APIServices hide.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.core.oam.dev, v1alpha2.core.oam.dev, v1beta1.core.oam.dev]
    verbs: [get]
  # The params of policies, which are read only once a policy for our kinds needs them,
  # and the records of the store and of a migration.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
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
---
# To let policies take params of another kind, create a ClusterRole that has the
# label below and grants list and watch on that kind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:policy-params
  labels:
    app.kubernetes.io/name: oam-apiserver
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        oam.dev/aggregate-to-policy-params: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver:policy-params
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oam-apiserver:policy-params
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver
---
# Lets the server see whether the controller is alive, so that Helm and Flux wait for it only then.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: oam-apiserver:controller-lease
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [oam-controller]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: oam-apiserver:controller-lease
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: oam-apiserver:controller-lease
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver

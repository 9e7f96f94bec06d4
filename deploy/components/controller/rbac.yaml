apiVersion: v1
kind: ServiceAccount
metadata:
  name: oam-controller
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-controller
---
# For each kind that a definition offers, add a ClusterRole with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-controller
  labels:
    app.kubernetes.io/name: oam-controller
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rbac.oam.dev/aggregate-to-controller: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-controller:built-ins
  labels:
    app.kubernetes.io/name: oam-controller
    rbac.oam.dev/aggregate-to-controller: "true"
rules:
  - apiGroups: [core.oam.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [core.oam.dev]
    resources: [applicationconfigurations, applicationconfigurations/status, applicationreleases/status, componentrevisions, components/status, componentschematics/status, healthscopes/status]
    verbs: [patch]
  # Some clusters ask for this before an owner reference may block deletion.
  - apiGroups: [core.oam.dev]
    resources: [applicationconfigurations/finalizers]
    verbs: [update]
  - apiGroups: [core.oam.dev]
    resources: [applicationreleases, componentrevisions]
    verbs: [create, delete]
  - apiGroups: [core.oam.dev]
    resources: [healthscopes, manualscalertraits]
    verbs: [create, update, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, services]
    verbs: &managed [get, list, watch, create, patch, delete]
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: *managed}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *managed}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: *managed}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: *managed}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: *managed}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *managed}
  # Pods and Events tell why a workload is not ready. A StatefulSet does not replace a broken pod by itself.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  # Only a ReplicaSet tells how many of a Deployment's new pods are ready.
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
  # An object is adopted only for users who may change it.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
# What the controller needs to run service instances. It writes these kinds only for users who may write them too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-controller:packages
  labels:
    app.kubernetes.io/name: oam-controller
    rbac.oam.dev/aggregate-to-controller: "true"
rules:
  - {apiGroups: [packages.oam.dev], resources: [servicepackages, servicepackages/archive], verbs: [get, list, watch]}
  - {apiGroups: [packages.oam.dev], resources: [serviceinstances], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [packages.oam.dev], resources: [serviceinstances/status], verbs: [patch]}
  - {apiGroups: [packages.oam.dev], resources: [serviceinstances/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [pods, secrets, serviceaccounts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-controller
  labels:
    app.kubernetes.io/name: oam-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: oam-controller}
subjects:
  - {kind: ServiceAccount, name: oam-controller, namespace: oam-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: oam-controller
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-controller
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [oam-controller], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: oam-controller
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: oam-controller}
subjects:
  - {kind: ServiceAccount, name: oam-controller, namespace: oam-system}

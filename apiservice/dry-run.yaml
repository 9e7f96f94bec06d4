# The server has the cluster judge the objects that an application renders to, as dry-run creates.
# To have another kind judged, create a ClusterRole that has the label below and grants create on it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:dry-run
  labels:
    app.kubernetes.io/name: oam-apiserver
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        oam.dev/aggregate-to-dry-run: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:dry-run-defaults
  labels:
    app.kubernetes.io/name: oam-apiserver
    oam.dev/aggregate-to-dry-run: "true"
rules:
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, services], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [create]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [create]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [create]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [grpcroutes, httproutes], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}
---
# No manifest binds oam-apiserver:dry-run, because the right would apply before the policy below does.
# The server binds it once it has seen the policy deny a request, and unbinds it when the policy goes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam-apiserver:dry-run-binder
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ["oam-apiserver:dry-run"]
    verbs: [bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: ["oam-apiserver:dry-run"]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oam-apiserver:dry-run-binder
  labels:
    app.kubernetes.io/name: oam-apiserver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oam-apiserver:dry-run-binder
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-apiserver
---
# RBAC cannot tell a dry run from a create, so this denies the server's account the real ones.
# It applies to no other user.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: oam-apiserver-dry-run-only
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: [CREATE]}
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: ["*"], resources: [clusterrolebindings], operations: [UPDATE]}
    excludeResourceRules:
      # Reviews store nothing, and no OAM object is ever sent as a dry run.
      - apiGroups: [authentication.k8s.io, authorization.k8s.io, core.oam.dev]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: ["*"]
  matchConditions:
    - name: is-the-server
      expression: >-
        has(request.userInfo.username)
        && request.userInfo.username == 'system:serviceaccount:oam-system:oam-apiserver'
  variables:
    - name: isBinding
      expression: request.resource.group == 'rbac.authorization.k8s.io' && request.resource.resource == 'clusterrolebindings'
    - name: isStoreRecord
      expression: >-
        request.resource.group == '' && request.resource.resource == 'configmaps' && request.namespace == 'kube-system'
        && (request.name + '-').startsWith('oam-apiserver-store-')
  validations:
    - expression: request.dryRun || variables.isBinding || variables.isStoreRecord
      message: the server may create objects only as dry runs
      reason: Forbidden
    - expression: >-
        !variables.isBinding || (request.name == 'oam-apiserver:dry-run' && object.roleRef.name == request.name
        && object.subjects.all(subject, subject.kind == 'ServiceAccount'
        && 'system:serviceaccount:' + subject.namespace + ':' + subject.name == request.userInfo.username))
      message: the server may bind only its own account to the role for dry runs
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: oam-apiserver-dry-run-only
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  policyName: oam-apiserver-dry-run-only
  validationActions: [Deny]

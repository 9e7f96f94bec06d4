# Keeps the APIServices during an outage of the server's store and for two minutes afterwards, when the
# server annotates them. kubectl deletes in the order of the files, so this file has to be the last.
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: oam-apiserver-uninstall-guard
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [apiservices]
        resourceNames: [v1alpha1.core.oam.dev, v1alpha2.core.oam.dev, v1beta1.core.oam.dev, v1alpha1.packages.oam.dev]
        operations: [DELETE]
  validations:
    - expression: >-
        !has(oldObject.metadata.annotations) || !('oam.dev/outage' in oldObject.metadata.annotations)
      message: >-
        oam-apiserver has had an outage or has just started, so the garbage collector may not have seen its objects yet,
        and would delete what they own if this APIService were gone. If the server is running and well, try again in two
        minutes. If `kubectl delete -k` has just removed the server, wait two minutes and run it again. Otherwise stop the
        server, wait two minutes, and remove the annotation oam.dev/outage from the APIService
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: oam-apiserver-uninstall-guard
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  policyName: oam-apiserver-uninstall-guard
  validationActions: [Deny]

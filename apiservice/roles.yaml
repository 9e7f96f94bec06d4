# OAM's three roles, and one for KubeVela. Bind each with a RoleBinding, in the namespaces where it applies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam:developer
  labels:
    app.kubernetes.io/name: oam-apiserver
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [core.oam.dev]
    resources: [components, componentschematics, containerizedworkloads]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [core.oam.dev]
    resources: [applicationconfigurations/preview]
    verbs: [update]
  - apiGroups: [core.oam.dev, packages.oam.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [catalog.oam.dev]
    resources: ["*"]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam:application-operator
  labels:
    app.kubernetes.io/name: oam-apiserver
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [core.oam.dev]
    resources: [applicationconfigurations, healthscopes, manualscalertraits]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [core.oam.dev]
    resources: [applicationconfigurations/preview]
    verbs: [update]
  - apiGroups: [packages.oam.dev]
    resources: [serviceinstances]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [core.oam.dev, packages.oam.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [catalog.oam.dev]
    resources: ["*"]
    verbs: [get, list]
---
# Not part of admin: a definition in a namespace overrides the platform's there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam:platform-operator
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [core.oam.dev]
    resources: [workloaddefinitions, traitdefinitions, scopedefinitions, workloadtypes, traits, applicationscopes]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [core.oam.dev]
    resources: [componentdefinitions, policydefinitions, workflowstepdefinitions]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [packages.oam.dev]
    resources: [servicepackages, servicepackages/archive]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [core.oam.dev, packages.oam.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [catalog.oam.dev]
    resources: ["*"]
    verbs: [get, list]
---
# Workflows are suspended, resumed and terminated through their status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam:kubevela-approver
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [core.oam.dev]
    resources: [applications, applicationrevisions, workflowruns]
    verbs: [get, list, watch]
  - apiGroups: [core.oam.dev]
    resources: [applications/status, workflowruns/status]
    verbs: [get, update, patch]
---
# Not part of edit or admin: KubeVela's own controllers run these kinds with their own
# rights, so whoever may write one can have them create any object in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oam:kubevela-user
  labels:
    app.kubernetes.io/name: oam-apiserver
rules:
  - apiGroups: [core.oam.dev]
    resources: [applications, policies, workflows, workflowruns]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [core.oam.dev]
    resources: [applications/preview]
    verbs: [update]
  - apiGroups: [core.oam.dev, packages.oam.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [catalog.oam.dev]
    resources: ["*"]
    verbs: [get, list]

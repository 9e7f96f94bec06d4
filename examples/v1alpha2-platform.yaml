# What a platform operator offers in v1alpha2: kinds of object to use as workload, trait and scope.
apiVersion: core.oam.dev/v1alpha2
kind: WorkloadDefinition
metadata:
  name: containerizedworkloads.core.oam.dev
  annotations:
    description: Containers that stay up.
spec:
  definitionRef:
    name: containerizedworkloads.core.oam.dev
  childResourceKinds:
    - apiVersion: apps/v1
      kind: Deployment
    - apiVersion: v1
      kind: Service
---
apiVersion: core.oam.dev/v1alpha2
kind: TraitDefinition
metadata:
  name: manualscalertraits.core.oam.dev
  annotations:
    description: A fixed number of replicas.
spec:
  definitionRef:
    name: manualscalertraits.core.oam.dev
  appliesToWorkloads:
    - containerizedworkloads.core.oam.dev
  workloadRefPath: spec.workloadRef
---
apiVersion: core.oam.dev/v1alpha2
kind: ScopeDefinition
metadata:
  name: healthscopes.core.oam.dev
  annotations:
    description: Sums up the health of its members.
spec:
  definitionRef:
    name: healthscopes.core.oam.dev
  allowComponentOverlap: true
  workloadRefsPath: spec.workloadRefs

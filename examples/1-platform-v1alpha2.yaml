# What a platform operator offers in v1alpha2: kinds of object to use as workload, trait and scope.
# ContainerizedWorkload, ManualScalerTrait and HealthScope need no definition, because theirs are built in.
# A definition lets the controller create objects of its kind only if you apply it to oam-system.
apiVersion: core.oam.dev/v1alpha2
kind: WorkloadDefinition
metadata:
  name: deployments.apps
  annotations:
    description: A plain Kubernetes Deployment.
spec:
  definitionRef:
    name: deployments.apps
---
apiVersion: core.oam.dev/v1alpha2
kind: TraitDefinition
metadata:
  name: poddisruptionbudgets.policy
  annotations:
    description: Keeps some replicas up while nodes are drained.
spec:
  definitionRef:
    name: poddisruptionbudgets.policy
  appliesToWorkloads:
    - deployments.apps
---
apiVersion: core.oam.dev/v1alpha2
kind: ScopeDefinition
metadata:
  name: backupscopes.data.example.com
  annotations:
    description: Backs up its members on one schedule.
spec:
  definitionRef:
    name: backupscopes.data.example.com
  allowComponentOverlap: true
  workloadRefsPath: spec.workloadRefs

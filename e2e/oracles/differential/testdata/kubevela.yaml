# As platform.yaml, for KubeVela's kinds.
apiVersion: v1
kind: Namespace
metadata: {name: vela-system}
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: service}
spec: {schematic: {cue: {template: 'parameter: {...}, output: {apiVersion: "v1", kind: "ConfigMap"}'}}}
---
apiVersion: core.oam.dev/v1beta1
kind: TraitDefinition
metadata: {name: sidecar}
spec: {schematic: {cue: {template: "parameter: {...}"}}}
---
apiVersion: core.oam.dev/v1beta1
kind: PolicyDefinition
metadata: {name: placement}
spec: {schematic: {cue: {template: 'parameter: {...}, output: {apiVersion: "v1", kind: "ConfigMap"}'}}}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: notify}
spec: {schematic: {cue: {template: "parameter: {...}"}}}

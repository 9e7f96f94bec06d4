apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: deploy}
spec:
  schematic:
    cue:
      template: |
        import "vela/multicluster"
        parameter: policies: *[] | [...string]
        everywhere: multicluster.#Deploy & {$params: policies: parameter.policies}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: note}
spec:
  schematic:
    cue:
      template: |
        import "vela/kube"
        parameter: text: *"done" | string
        written: kube.#Apply & {$params: value: {
          apiVersion: "v1"
          kind: "ConfigMap"
          metadata: {name: context.stepName, namespace: context.namespace}
          data: text: parameter.text
        }}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: fail}
spec:
  schematic:
    cue:
      template: |
        import "vela/builtin"
        now: builtin.#Fail & {$params: message: "as asked"}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: await}
spec:
  schematic:
    cue:
      template: |
        import "vela/op"
        parameter: {kind: *"ConfigMap" | string, object: string, namespace: *context.namespace | string, cluster: *"" | string}
        found: op.#Read & {
          cluster: parameter.cluster
          value: {apiVersion: "v1", kind: parameter.kind, metadata: {name: parameter.object, namespace: parameter.namespace}}
        }
        wait: op.#ConditionalWait & {continue: found.err == _|_}

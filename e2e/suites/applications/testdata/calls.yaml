apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: detailed}
spec:
  workload: {definition: {apiVersion: v1, kind: ConfigMap}}
  status:
    details: |
      $wanted: 2
      keys: len(context.output.data)
      full: keys == $wanted
      names: [for name, _ in context.output.data {name}]
    healthPolicy: |
      isHealth: context.status.details.full && context.status.details.$wanted == 2
    customStatus: |
      message: "room for \(10 - context.status.details.keys)"
  schematic:
    cue:
      template: |
        parameter: {}
        output: {apiVersion: "v1", kind: "ConfigMap", data: {a: "", b: ""}}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: deploy-twice-as-many}
spec:
  schematic:
    cue:
      template: |
        import "vela/multicluster"
        doubled: multicluster.#Deploy & {$params: inlinePolicies: [{
          type: "override"
          properties: components: [{traits: [{type: "replicas", properties: count: 2}]}]
        }]}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: note-in-local}
spec:
  schematic:
    cue:
      template: |
        import "vela/kube"
        written: kube.#Apply & {$params: {cluster: "local", value: {apiVersion: "v1", kind: "ConfigMap", metadata: {name: "placed", namespace: context.namespace}}}}

apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: server}
spec:
  workload: {definition: {apiVersion: apps/v1, kind: Deployment}}
  status:
    healthPolicy: |
      isHealth: context.output.status.observedGeneration == context.output.metadata.generation &&
        context.output.status.updatedReplicas == context.output.status.replicas &&
        context.output.status.readyReplicas == context.output.spec.replicas
    customStatus: |
      message: "\(*context.output.status.readyReplicas | 0) ready"
  schematic:
    cue:
      template: |
        parameter: {image: string, secret?: string}
        output: {
          apiVersion: "apps/v1"
          kind: "Deployment"
          spec: selector: matchLabels: app: context.name
          spec: template: metadata: labels: app: context.name
          spec: template: spec: containers: [{
            name: "main"
            image: parameter.image
            if parameter.secret != _|_ {envFrom: [{secretRef: name: parameter.secret}]}
          }]
        }
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: settings}
spec:
  workload: {definition: {apiVersion: v1, kind: ConfigMap}}
  schematic:
    cue:
      template: |
        parameter: text: string
        output: {
          apiVersion: "v1"
          kind: "ConfigMap"
          data: text: parameter.text
          if context.replicaKey != _|_ {
            if context.replicaKey != "" {metadata: name: "\(context.name)-\(context.replicaKey)"}
          }
        }
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: object}
spec:
  workload: {type: autodetects.core.oam.dev}
  schematic:
    cue:
      template: |
        parameter: {...}
        output: parameter
---
apiVersion: core.oam.dev/v1beta1
kind: TraitDefinition
metadata: {name: replicas}
spec:
  schematic:
    cue:
      template: |
        parameter: count: int
        patch: spec: replicas: parameter.count
---
apiVersion: core.oam.dev/v1beta1
kind: TraitDefinition
metadata: {name: port}
spec:
  schematic:
    cue:
      template: |
        parameter: number: int
        outputs: service: {
          apiVersion: "v1"
          kind: "Service"
          metadata: name: context.name
          spec: {selector: app: context.name, ports: [{port: parameter.number}]}
        }
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: ref-objects}
spec:
  workload: {type: autodetects.core.oam.dev}
  schematic:
    cue:
      template: |
        parameter: {objects?: [...{...}], urls?: [...string]}
        output: parameter.objects[0]
        outputs: {for index, object in parameter.objects if index > 0 {"more-\(index)": object}}

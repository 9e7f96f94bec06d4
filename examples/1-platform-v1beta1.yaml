# What a platform operator offers to KubeVela's Applications: templates in CUE, each with a `parameter`.
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata:
  name: shop-service
  annotations:
    definition.oam.dev/description: A container that keeps running.
spec:
  workload:
    definition:
      apiVersion: apps/v1
      kind: Deployment
  schematic:
    cue:
      template: |
        output: {
          apiVersion: "apps/v1"
          kind:       "Deployment"
          spec: {
            selector: matchLabels: app: context.name
            template: metadata: labels: app: context.name
            template: spec: containers: [{
              name:  context.name
              image: parameter.image
              resources: limits: memory: parameter.memory
            }]
          }
        }
        parameter: {
          // +usage=The image to run
          image: string
          // +usage=The most memory that the container may use
          memory: *"256Mi" | string
        }
---
apiVersion: core.oam.dev/v1beta1
kind: TraitDefinition
metadata:
  name: copies
  annotations:
    definition.oam.dev/description: Runs several copies of a workload.
spec:
  appliesToWorkloads:
    - deployments.apps
  schematic:
    cue:
      template: |
        patch: spec: replicas: parameter.count
        parameter: {
          // +usage=How many copies to run
          count: *2 | int
        }
---
apiVersion: core.oam.dev/v1beta1
kind: PolicyDefinition
metadata:
  name: on-call
  annotations:
    definition.oam.dev/description: Records whom to call about an application.
spec:
  schematic:
    cue:
      template: |
        output: {
          apiVersion: "v1"
          kind:       "ConfigMap"
          data: team: parameter.team
        }
        parameter: {
          // +usage=The team that answers
          team: string
        }
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata:
  name: announce
  annotations:
    definition.oam.dev/description: Puts a line into the step's status.
spec:
  schematic:
    cue:
      template: |
        import "vela/op"

        say: op.#Message & {message: parameter.text}
        parameter: {
          // +usage=What to say
          text: string
        }

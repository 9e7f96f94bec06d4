apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: http-call}
spec:
  schematic:
    cue:
      template: |
        import (
          "vela/builtin"
          "vela/http"
        )
        parameter: {call: {...}, until?: string}
        sent: http.#HTTPDo & {$params: parameter.call}
        check: {
          if sent.$returns.statusCode >= 400 {
            no: builtin.#Fail & {$params: message: "\(parameter.call.url) gave \(sent.$returns.statusCode)"}
          }
          if parameter.until != _|_ {
            yes: builtin.#ConditionalWait & {$params: continue: sent.$returns.body == parameter.until}
          }
        }
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: start-and-poll}
spec:
  schematic:
    cue:
      template: |
        import "vela/op"
        parameter: base: string
        chat: op.#Slack & {slackUrl: "\(parameter.base)/chat", message: text: "starting"} @step(1)
        started: op.#HTTPPost & {url: "\(parameter.base)/start"} @step(2)
        polled: op.#HTTPGet & {url: "\(parameter.base)/jobs/\(started.response.body)"} @step(3)
        done: op.#ConditionalWait & {continue: polled.response.body == "done"} @step(4)
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: send-mail}
spec:
  schematic:
    cue:
      template: |
        import "vela/email"
        parameter: {...}
        sent: email.#SendEmail & {$params: parameter}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: watch-metric}
spec:
  schematic:
    cue:
      template: |
        import (
          "vela/builtin"
          "vela/metrics"
        )
        parameter: {...}
        asked: metrics.#PromCheck & {$params: parameter}
        verdict: {
          if asked.$returns.failed {no: builtin.#Fail & {$params: message: asked.$returns.message}}
        }
        passed: builtin.#ConditionalWait & {$params: continue: asked.$returns.result}
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: helmchart}
spec:
  workload: {type: autodetects.core.oam.dev}
  schematic:
    cue:
      template: |
        import "vela/helm"
        parameter: {...}
        _chart: helm.#Render & {$params: parameter}
        output: {
          apiVersion: "v1"
          kind: "ConfigMap"
          metadata: name: "\(context.name)-summary"
          data: count: "\(len(_chart.$returns.resources))"
        }
        outputs: {for index, object in _chart.$returns.resources {"object-\(index)": object}}

apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: config}
spec:
  schematic:
    cue:
      template: |
        import "vela/config"
        parameter: {do: string, with: {...}}
        if parameter.do == "create" {call: config.#CreateConfig & {$params: parameter.with}}
        if parameter.do == "read" {call: config.#ReadConfig & {$params: parameter.with}}
        if parameter.do == "list" {call: config.#ListConfig & {$params: parameter.with}}
        if parameter.do == "delete" {call: config.#DeleteConfig & {$params: parameter.with}}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: endpoints}
spec:
  schematic:
    cue:
      template: |
        import (
          "strings"
          "vela/kube"
          "vela/query"
        )
        parameter: {...}
        found: query.#CollectServiceEndpoints & {$params: app: parameter}
        written: kube.#Apply & {$params: value: {
          apiVersion: "v1"
          kind: "ConfigMap"
          metadata: {name: context.stepName, namespace: context.namespace}
          data: text: strings.Join([for each in found.$returns.list {
            "\(each.component)=\(each.endpoint.appProtocol)://\(each.endpoint.host):\(each.endpoint.port)"
          }], " ")
        }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-template-mirror
  labels: {config.oam.dev/catalog: velacore-config, config.oam.dev/scope: project}
data:
  template: |
    // A mirror of packages.
    import "strings"
    metadata: name: "mirror"
    template: {
      parameter: {host: string, port: *443 | int}
      validation: $returns: message: [if strings.Contains(parameter.host, "/") {"a host has no path"}, ""][0]
      output: stringData: address: "\(parameter.host):\(parameter.port)"
      outputs: public: {
        apiVersion: "v1"
        kind: "ConfigMap"
        metadata: name: "\(context.name)-host"
        data: text: parameter.host
      }
    }
    context: {name: string, namespace: string}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-template-password
  labels: {config.oam.dev/catalog: velacore-config, config.oam.dev/scope: project}
  annotations: {config.oam.dev/sensitive: "true"}
data:
  template: |
    template: parameter: word: string

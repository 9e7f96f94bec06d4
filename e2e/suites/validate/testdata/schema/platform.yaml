# Definitions whose schemas are hard to carry over to an editor without refusing too much.
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: tangled}
spec:
  properties: |
    {
      "type": "object",
      "definitions": {"node": {"type": "object", "properties": {"size": {"type": "integer"}, "next": {"$ref": "#/definitions/node"}}}},
      "properties": {
        "tree": {"$ref": "#/definitions/node"},
        "mode": {"enum": ["fast", "safe"]},
        "either": {"oneOf": [{"type": "integer"}, {"type": "boolean"}]},
        "pair": {"const": [1, 2]},
        "notText": {"not": {"type": "string"}},
        "shouted": {"type": "string", "pattern": "^\\p{Lu}+$"},
        "headers": {"properties": {"host": {"type": "string"}}, "patternProperties": {"^x-": {"type": "string"}}, "additionalProperties": false}
      },
      "if": {"properties": {"secure": {"const": true}}, "required": ["secure"]},
      "then": {"required": ["key"], "properties": {"key": {"type": "string"}}}
    }
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: listed}
spec:
  parameters: [{name: count, type: number, required: true}]
---
apiVersion: core.oam.dev/v1alpha2
kind: TraitDefinition
metadata: {name: route}
spec:
  definitionRef: {name: routes.edge.example.com}
  workloadRefPath: spec.target
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.edge.example.com}
spec:
  group: edge.example.com
  scope: Namespaced
  names: {kind: Route, plural: routes}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [target]
              properties:
                target: {type: object, x-kubernetes-preserve-unknown-fields: true}
                port: {x-kubernetes-int-or-string: true}
                scheme: {type: string, enum: [http, https]}
                weight: {type: integer}
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata: {name: settings}
spec:
  workload: {}
  schematic:
    cue:
      template: |
        output: {apiVersion: "v1", kind: "ConfigMap", data: parameter}
        parameter: {colour: string}

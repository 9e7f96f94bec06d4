# What the resolver's tests find installed, beside the built-ins. Objects are in `team` unless they say otherwise.
- kind: v1alpha1.WorkloadType
  name: cache
  spec:
    group: data.example.com
    version: v1
    names: {kind: Cache, plural: caches}
    settings:
      - {name: megabytes, type: integer, required: true}
      - {name: policy, type: string, default: lru}
- kind: v1alpha1.Trait
  name: route
  spec:
    properties: |
      {"type": "object", "required": ["rules"], "properties": {"rules": {"type": "array", "items": {
        "type": "object", "properties": {"host": {"type": "string"}, "weight": {"type": "integer", "maximum": 100}}}}}}
- {kind: v1alpha1.Trait, name: anything, spec: {}}
- {kind: v1alpha1.Trait, name: secret-sauce, namespace: other, spec: {}}
- {kind: v1alpha2.WorkloadDefinition, name: deployments.apps, spec: {definitionRef: {name: deployments.apps}}}
- {kind: v1alpha2.WorkloadDefinition, name: stateless, spec: {definitionRef: {name: deployments.apps}}}
- {kind: v1alpha2.WorkloadDefinition, name: templated, spec: {definitionRef: {name: deployments.apps}, extension: {template: 'parameter: a: int'}}}
- {kind: v1alpha2.WorkloadDefinition, name: charted, spec: {definitionRef: {name: deployments.apps}, schematic: {helm: {release: {}, repository: {}}}}}
- kind: v1alpha2.TraitDefinition
  name: canary
  labels: {family: rollout}
  spec: {definitionRef: {name: canaries.example.com}, workloadRefPath: spec.target}
- kind: v1alpha1.ComponentSchematic
  name: web
  spec:
    workloadType: core.oam.dev/v1.Server
    parameters:
      - {name: message, type: string, value: hello}
      - {name: port, type: int}
    containers: [{name: web, image: web}]
- kind: v1alpha1.ComponentSchematic
  name: baskets
  spec:
    workloadType: data.example.com/v1.Cache
    parameters: [{name: size, type: string}, {name: owner, type: string, required: true}]
    workloadSettings: [{name: megabytes, fromParam: size}]
- kind: v1alpha2.Component
  name: api
  spec:
    workload: {apiVersion: apps/v1, kind: Deployment, spec: {containers: [{name: api}]}}
    parameters:
      - {name: replicas, fieldPaths: [spec.replicas]}
      - {name: image, fieldPaths: ["spec.containers[0].image"]}
- {kind: v1alpha2.HealthScope, name: vitals, spec: {}}
- kind: v1alpha2.ApplicationConfiguration
  name: vpc
  spec: {scopes: [{name: private, type: core.oam.dev/v1alpha1.Network}]}

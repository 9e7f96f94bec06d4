# Valid objects, beside those of examples/, that use the rarer fields.
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata:
  name: flows
  labels: {tier: web}
  finalizers: [example.com/keep]
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "1"}]
  managedFields:
    - manager: earlier
      operation: Apply
      apiVersion: core.oam.dev/v1alpha2
      time: "2024-01-31T09:30:00Z"
      fieldsType: FieldsV1
      fieldsV1: {"f:metadata": {"f:finalizers": {'v:"example.com/keep"': {}}}, "f:spec": {"f:variables": {}}}
spec:
  variables: [{name: tree, value: {next: {count: "3"}}}]
  scopes: [{name: private, type: billing.example.com/v1.Budget, properties: [{name: costCentre, value: eu}]}]
  components:
    - componentName: reviews
      instanceName: first
      parameterValues: [{name: image, value: reviews}]
      applicationScopes: [private]
      dataOutputs: [{name: address, fieldPath: status.address, conditions: [{op: notEmpty}]}]
      traits:
        - trait: {name: tree, properties: {next: "[fromVariable(tree)]", host: a.example.com}}
    - componentName: reviews
      instanceName: second
      dependencies: [first]
      parameterValues: [{name: image, from: {component: first, fieldPath: .status.image}}]
      dataInputs: [{valueFrom: {dataOutputName: address}, toFieldPaths: ["metadata.labels[example.com/peer]"]}]
      traits:
        - trait: {apiVersion: core.oam.dev/v1alpha2, kind: ManualScalerTrait, spec: {}}
          dataInputs: [{valueFrom: {dataOutputName: address}, toFieldPaths: [spec.replicaCount]}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: view
  annotations:
    core.oam.dev/v1alpha2-fields: >-
      {"components": [{"instanceName": "reviews", "name": "reviews", "invented": true,
      "fields": {"dataOutputs": [{"name": "address", "fieldPath": "status.address"}]}}]}
spec:
  components:
    - componentName: reviews
      instanceName: reviews
      parameterValues: [{name: image, value: reviews}]
      traits: [{name: tree, parameterValues: [{name: host, fromParam: image}]}]
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: tree}
spec:
  appliesTo: ["*"]
  properties: |
    {"type": "object", "definitions": {"count": {"$id": "#count", "type": "integer", "minimum": 0, "multipleOf": 1}},
     "properties": {"next": {"$ref": "#"}, "count": {"$ref": "#count"},
       "host": {"type": "string", "pattern": "^[a-z.]+\\w{0,3}$", "default": "a", "description": "Where."},
       "mode": {"oneOf": [{"enum": ["a", 1]}, {"type": "array", "items": {"format": "ipv4"}, "uniqueItems": true}]}},
     "patternProperties": {"^x-": true}, "if": {"required": ["mode"]}, "then": {"required": ["host"]}}
---
apiVersion: core.oam.dev/v1alpha2
kind: TraitDefinition
metadata: {name: scaler}
spec:
  definitionRef: {name: manualscalertraits.core.oam.dev, version: v1alpha2}
  workloadRefPath: spec.workloadRef
  appliesToWorkloads: ["*.core.oam.dev"]
  conflictsWith: ["labelSelector:family in (scaling)"]
---
apiVersion: core.oam.dev/v1alpha2
kind: ScopeDefinition
metadata: {name: health}
spec: {definitionRef: {name: healthscopes.core.oam.dev}, workloadRefsPath: spec.workloadRefs, allowComponentOverlap: true}
---
apiVersion: core.oam.dev/v1alpha2
kind: WorkloadDefinition
metadata: {name: containers}
spec: {definitionRef: {name: containerizedworkloads.core.oam.dev}}
---
apiVersion: core.oam.dev/v1alpha2
kind: ManualScalerTrait
metadata: {generateName: scaler-}
spec:
  replicaCount: 2
  workloadRef: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, name: reviews}
---
apiVersion: core.oam.dev/v1alpha2
kind: ComponentRevision
metadata: {name: reviews-v1}
spec:
  componentName: reviews
  componentKind: Component
  revision: 1
  content:
    workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [{name: api, image: old}]}}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationRelease
metadata: {name: storefront-r1}
spec:
  configurationName: storefront
  release: 1
  revisions: [reviews-v1]
  content: {components: [{componentName: reviews}]}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkloadDefinition
metadata: {name: statefulsets.apps}
spec: {definitionRef: {name: statefulsets.apps, version: v1}, podSpecPath: spec.template.spec}
---
apiVersion: core.oam.dev/v1beta1
kind: ScopeDefinition
metadata: {name: zones}
spec: {definitionRef: {name: zones.example.com}, allowComponentOverlap: false}
---
apiVersion: core.oam.dev/v1beta1
kind: PolicyDefinition
metadata: {name: everywhere, annotations: {definitionrevision.oam.dev/name: "1.0"}}
spec: {global: true, scope: Application, priority: 5, schematic: {cue: {template: "parameter: {}"}}}
---
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: staged, annotations: {app.oam.dev/autoUpdate: "true"}}
spec:
  components:
    - {name: first, type: shop-service, properties: {image: a}, outputs: [{name: image, valueFrom: output.kind}]}
    - {name: second, type: shop-service, dependsOn: [first], properties: {image: b}, inputs: [{from: image, parameterKey: image}]}
  workflow:
    mode: {steps: DAG}
    steps:
      - {type: step-group, mode: null, timeout: 1h30m, subSteps: [{type: announce, properties: {text: a}}]}
---
apiVersion: core.oam.dev/v1beta1
kind: DefinitionRevision
metadata: {name: copies-v1}
spec:
  revision: 1
  revisionHash: 5c1e
  definitionType: Trait
  traitDefinition:
    metadata: {name: copies, creationTimestamp: null}
    spec: {definitionRef: {name: ""}, schematic: {cue: {template: "parameter: count: int"}}}
---
apiVersion: core.oam.dev/v1beta1
kind: ApplicationRevision
metadata: {name: staged-v1}
spec:
  application: {metadata: {creationTimestamp: null}, spec: {components: null}, status: {}}
  compression: {type: zstd, data: AAAA}
---
apiVersion: core.oam.dev/v1beta1
kind: ResourceTracker
metadata: {name: staged-v1-team, labels: {app.oam.dev/name: staged}}
spec:
  type: versioned
  applicationGeneration: 1
  managedResources: [{apiVersion: apps/v1, kind: Deployment, name: first, raw: {spec: null}, skipGC: true}]

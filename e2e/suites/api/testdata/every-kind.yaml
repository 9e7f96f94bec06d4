# One valid object for each served resource. Fields with defaults are left out.
apiVersion: core.oam.dev/v1alpha1
kind: WorkloadType
metadata: {name: queue}
spec:
  group: example.test
  version: v1
  names: {kind: Queue}
  settings:
    - {name: depth, type: number}
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: throttle}
spec:
  properties: |
    {"type": "object", "properties": {"rate": {"type": "integer"}}}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationScope
metadata: {name: zone}
spec:
  type: example.test/v1.Zone
  allowComponentOverlap: true
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: storefront}
spec:
  workloadType: core.oam.dev/v1alpha1.Server
  parameters:
    - {name: greeting, type: string, default: hello}
  containers:
    - name: web
      image: example.test/storefront:1
      env:
        - {name: GREETING, fromParam: greeting}
      ports:
        - {name: http, containerPort: 8080}
      resources:
        volumes:
          - {name: cache, mountPath: /cache}
      livenessProbe:
        httpGet: {path: /alive, port: 8080}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: shop-classic}
spec:
  components:
    - componentName: storefront
      instanceName: storefront-main
      parameterValues:
        - {name: greeting, value: welcome}
      traits:
        - name: throttle
          properties: {rate: 10}
---
apiVersion: core.oam.dev/v1alpha2
kind: WorkloadDefinition
metadata: {name: containerizedworkloads.core.oam.dev}
spec:
  definitionRef: {name: containerizedworkloads.core.oam.dev}
---
apiVersion: core.oam.dev/v1alpha2
kind: TraitDefinition
metadata: {name: manualscalertraits.core.oam.dev}
spec:
  definitionRef: {name: manualscalertraits.core.oam.dev}
  workloadRefPath: spec.workloadRef
---
apiVersion: core.oam.dev/v1alpha2
kind: ScopeDefinition
metadata: {name: healthscopes.core.oam.dev}
spec:
  definitionRef: {name: healthscopes.core.oam.dev}
  allowComponentOverlap: true
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: checkout}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers:
        - {name: api, image: "example.test/checkout:1"}
  parameters:
    - name: image
      fieldPaths: ["spec.containers[0].image"]
---
apiVersion: core.oam.dev/v1alpha2
kind: HealthScope
metadata: {name: shop-health}
spec:
  workloadRefs: []
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: shop}
spec:
  components:
    - componentName: checkout
      parameterValues:
        - {name: image, value: "example.test/checkout:2"}
      traits:
        - trait:
            apiVersion: core.oam.dev/v1alpha2
            kind: ManualScalerTrait
            spec: {replicaCount: 3}
      scopes:
        - scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: shop-health}
---
apiVersion: core.oam.dev/v1alpha2
kind: ContainerizedWorkload
metadata: {name: ledger}
spec:
  containers:
    - {name: api, image: "example.test/ledger:1"}
---
apiVersion: core.oam.dev/v1alpha2
kind: ManualScalerTrait
metadata: {name: ledger-scale}
spec:
  replicaCount: 2
  workloadRef: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, name: ledger}
---
apiVersion: core.oam.dev/v1alpha2
kind: ComponentRevision
metadata: {name: checkout-v1}
spec:
  componentName: checkout
  componentKind: Component
  revision: 1
  content:
    workload:
      apiVersion: core.oam.dev/v1alpha2
      kind: ContainerizedWorkload
      spec:
        containers:
          - {name: api, image: "example.test/checkout:1"}
    parameters:
      - name: image
        fieldPaths: ["spec.containers[0].image"]
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationRelease
metadata: {name: shop-1}
spec:
  configurationName: shop
  release: 1
  revisions: [checkout-v1]
  content:
    components:
      - componentName: checkout
---
apiVersion: core.oam.dev/v1beta1
kind: WorkloadDefinition
metadata: {name: statefulsets.apps}
spec:
  definitionRef: {name: statefulsets.apps}
---
apiVersion: core.oam.dev/v1beta1
kind: ScopeDefinition
metadata: {name: districts.example.test}
spec:
  definitionRef: {name: districts.example.test}
  allowComponentOverlap: false
---
apiVersion: core.oam.dev/v1beta1
kind: ComponentDefinition
metadata:
  name: kiosk
  annotations: {definition.oam.dev/description: Sells things.}
spec:
  workload:
    definition: {apiVersion: apps/v1, kind: StatefulSet}
  schematic:
    cue: {template: 'output: {apiVersion: "v1", kind: "ConfigMap", data: parameter}, parameter: image: string'}
---
apiVersion: core.oam.dev/v1beta1
kind: TraitDefinition
metadata: {name: awning}
spec:
  appliesToWorkloads: [statefulsets.apps]
  stage: PostDispatch
  schematic:
    cue: {template: "parameter: width: int"}
---
apiVersion: core.oam.dev/v1beta1
kind: PolicyDefinition
metadata: {name: hours}
spec:
  schematic:
    cue: {template: "parameter: until: int"}
---
apiVersion: core.oam.dev/v1beta1
kind: WorkflowStepDefinition
metadata: {name: unlock}
spec:
  schematic:
    cue: {template: "parameter: door?: string"}
---
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: market}
spec:
  components:
    - name: stall
      type: kiosk
      properties: {image: "example.test/stall:1"}
      traits:
        - {type: awning, properties: {width: 3}}
  workflow:
    steps:
      - {type: unlock}
---
apiVersion: core.oam.dev/v1alpha1
kind: Policy
metadata: {name: late}
type: hours
properties: {until: 22}
---
apiVersion: core.oam.dev/v1alpha1
kind: Workflow
metadata: {name: morning}
steps:
  - {name: front, type: unlock, properties: {door: front}}
---
apiVersion: core.oam.dev/v1alpha1
kind: WorkflowRun
metadata: {name: today}
spec:
  workflowSpec:
    steps:
      - {type: unlock}
---
apiVersion: core.oam.dev/v1beta1
kind: DefinitionRevision
metadata: {name: hours-v1}
spec:
  revision: 1
  revisionHash: 5c1e
  definitionType: Policy
  policyDefinition:
    metadata: {name: hours}
    spec:
      schematic:
        cue: {template: "parameter: until: int"}
---
apiVersion: core.oam.dev/v1beta1
kind: ApplicationRevision
metadata:
  name: market-v1
  annotations: {app.oam.dev/publishVersion: spring}
spec:
  application:
    metadata: {name: market}
    spec: {components: [{name: stall, type: kiosk}]}

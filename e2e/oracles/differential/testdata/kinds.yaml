# Templates for random objects.
#
#   key      A field that is normally there. As a mistake it is left out, null or of another type.
#   key~     The same, but left out half of the time.
#   key=     No mistakes are made in it, because only the server's own rules, and no CRD, could find them.
#   [a, b]   A list with its first item, and each other item half of the time.
#   $any     One of these. As a mistake, one of $bad.
#   $json    Any JSON. $map is any JSON object.
#   $archive What the archive of a ServicePackage gives for this field of its spec.
#
# Whatever an object names must be in platform.yaml, or be the package that packages.go publishes.
parts:
  conditions: &conditions
    - type: Synced
      status: {$any: ["True", "False"]}
      reason~: Done
      lastTransitionTime~: {$any: ["2024-01-02T03:04:05Z"], $bad: [yesterday]}
    - {type: Ready, status: "True", observedGeneration~: {$any: [1, 2]}}
  port: &port {$any: [80, 443], $bad: [0, 70000]}
  probe: &probe
    tcpSocket=: {port: 80}
    periodSeconds~: {$any: [5, 10], $bad: [0]}
  resources: &resources
    cpu~: {required=: {$any: [0.5, 2, 500m]}}
    volumes~: [{name: data, mountPath: /data, accessMode~=: RO}]
    extended~: [{name: example.com/card, required=: {$any: [1, two]}}]
  # Nothing else writes under `values`, so these paths can always be set.
  parameters: &parameters
    - {name: image, fieldPaths: {$any: [[values.image, values.other]], $bad: [[]]}, required~: true}
    - {name: size, fieldPaths: [values.size], description~: How many}
  typedParameters: &typedParameters
    - {name: message, type=: {$any: [string, String]}, default~=: hello}
    - {name: count, type=: int, required~: true}
  properties: &properties
    $any: [$map, [{name: size, value: 2}, {name: colour, value: red}]]
  fullConditions: &fullConditions
    - {type: Ready, status: {$any: ["True", "False"]}, reason: Done, lastTransitionTime: "2024-01-02T03:04:05Z"}
  cue: &cue {cue: {template: {$any: ["parameter: {...}", "parameter: size?: int"]}}}
  version: &version {$any: [1.0.0, 1.1.0]}
  definitionStatus: &definitionStatus
    conditions~: *fullConditions
    configMapRef~: {$any: [schema-a, schema-b]}
    latestRevision~: {name: a-v1, revision: {$any: [1, 2]}}
  # Each has a name, or the server would give it one.
  steps: &steps
    - {name=: first, type=: notify, properties~: $map, timeout~=: 1m, mode~: {$any: [DAG, null]}, outputs~: [{name: out, valueFrom: a}]}
    - {name=: second, type=: notify, if~: always, subSteps~: [{name=: inner, type=: notify, meta~: {alias: Inner}}]}
  progress: &progress
    mode: DAG
    suspend: {$any: [true, false]}
    terminated: false
    finished: false
    endTime~: {$any: [null, "2024-01-02T03:04:05Z"]}
    contextBackend~: {name~: {$any: [one, two]}, uid~: u1}
    steps~: [{id: s1, phase~: running, subSteps~: [{id: s2}]}]

kinds:
  - kind: Component
    version: v1alpha2
    plural: components
    smallest: {workload: {apiVersion: example.com/v1, kind: Job}}
    # The server's rule for a workload without `type`. Applies can break it by dropping fields.
    addedRules: {properties: {spec: {properties: {workload: {required: [apiVersion, kind]}}}}}
    spec:
      workload=:
        apiVersion: example.com/v1
        kind: {$any: [Function, Function, Function, Job]}
        metadata~: $map
        spec~: $json
        data~: $json
      parameters~: *parameters
      helm~: {release: $map, repository: $map}
    status:
      conditions~: *conditions
      observedGeneration~: {$any: [1, 2]}
      latestRevision~: {name: {$any: [a-v1, a-v2]}, revision: 1, revisionHash~: abc}
    paths:
      /spec/workload/spec: $json
      /spec/workload/spec/p: $json
      /spec/workload/data: $json
      /spec/parameters: *parameters
      /spec/parameters/0/required: true
      /spec/helm: {release: $map, repository: $map}

  - kind: ManualScalerTrait
    version: v1alpha2
    plural: manualscalertraits
    smallest: {replicaCount: 1, workloadRef: {apiVersion: v1, kind: Pod, name: web}}
    addedRules: {}
    spec:
      replicaCount: {$any: [1, 1, 2, 0], $bad: [-1]}
      workloadRef: {apiVersion: apps/v1, kind: Deployment, name: {$any: [web, web, db]}, uid~: u1, namespace~: other}
    status: {conditions~: *conditions}
    paths:
      /spec/replicaCount: {$any: [1, 2, -1, text]}
      /spec/workloadRef/uid: u2
      /spec/stray: 1

  - kind: ContainerizedWorkload
    version: v1alpha2
    plural: containerizedworkloads
    smallest: {containers: [{name: web, image: web}]}
    addedRules: {}
    spec:
      osType~=: {$any: [linux, windows]}
      arch~=: amd64
      containers:
        $bad: [[]]
        $any:
          - - name: web
              image: {$any: ["web:1", "web:2"]}
              env~: [{name: A, value=: "1"}, {name: B, fromSecret=: {name: keys, key: b}}]
              ports~: [{name: http, containerPort: *port, protocol~=: UDP}]
              resources~: *resources
              livenessProbe~: *probe
            - {name: proxy, image: proxy, args~: [-v, -x]}
    status:
      conditions~: *conditions
      resources~: [{kind~: Deployment, name~: web}]
    paths:
      /spec/osType: {$any: [linux, windows, plan9]}
      /spec/containers/0/image: "web:3"
      /spec/containers/0/args: [-q]
      /spec/containers/0/args/-: -r
      /spec/containers/0/args/-1: -s
      /spec/containers/0/args/1: -t
      /spec/containers/0/ports/0/protocol: {$any: [TCP, HTTP]}

  - kind: WorkloadDefinition
    version: v1alpha2
    plural: workloaddefinitions
    smallest: {definitionRef: {name: routes.example.com}}
    addedRules: {}
    spec:
      definitionRef: {name: routes.example.com, version~: v1}
      childResourceKinds~: [{apiVersion: v1, kind: Service}, {apiVersion: v1, kind: Pod, selector~=: {tier: web}}]
      revisionLabel~: {$any: [revision, version]}
      extension~: $map
      schematic~:
        terraform~:
          configuration: {$any: [one, one, two]}
          type~: {$any: [hcl, json], $bad: [xml]}
          deleteResource~: false
          providerRef~: {name: cloud, namespace~: team}
          gitCredentialsSecretReference~: {name~: git, namespace~: team}
    status: {conditions~: *conditions}
    paths:
      /spec/extension: $map
      /spec/extension/p: $json
      /spec/schematic/terraform/type: {$any: [hcl, remote]}
      /spec/schematic/terraform/gitCredentialsSecretReference/name: other

  - kind: ApplicationConfiguration
    version: v1alpha2
    plural: applicationconfigurations
    smallest: {}
    addedRules: {}
    spec:
      variables~: [{name: size, value=: {$any: [1, large, $map]}}]
      components~:
        - componentName=: web
          parameterValues~: [{name: image, value=: {$any: [web, 2]}}]
          traits~:
            - trait=: {apiVersion: example.com/v1, kind: Route, spec~: $map}
            - trait=: {name: scaler, properties~: *properties}
        - {revisionName=: db-v1, instanceName~: db}
    status: {conditions~: *conditions}
    paths:
      /spec/variables: [{name: size, value: 3}]
      /spec/components/0/traits/0/trait/spec: $map
      /spec/components/0/instanceName: front

  - kind: ComponentSchematic
    version: v1alpha1
    plural: componentschematics
    smallest: {workloadType: example.com/v1.Function}
    addedRules: {}
    spec:
      workloadType: {$any: [example.com/v1.Function, example.com/v1.Function, example.com/v1.Job]}
      osType~=: {$any: [linux, Windows]}
      arch~=: {$any: [amd64, x86]}
      parameters~: *typedParameters
      workloadSettings~=: *properties
      containers~:
        - name: web
          image=: {$any: ["web:1", {name: web, digest~: "sha256:abc"}]}
          ports~: [{name: http, value=: 80}]
          resources~: *resources
          readinessProbe~: *probe
    status: {observedGeneration~: {$any: [1, 2]}, latestReadyComponentRevisionName~: a-v1}
    paths:
      /spec/osType: windows
      /spec/workloadSettings: *properties
      /spec/containers/0/cmd: [run]

  - kind: Trait
    version: v1alpha1
    plural: traits
    smallest: {}
    addedRules: {}
    spec:
      appliesTo~: {$any: [["*"], [core.oam.dev/v1alpha1.Server, core.oam.dev/v1alpha1.Task]], $bad: [[]]}
      properties~=: {$any: ['{"type": "object"}', *typedParameters]}
      version~: {$any: [v1, v2]}
    # It has no status, so this is an unknown field.
    status: {phase: Ready}
    paths:
      /spec/appliesTo/0: example.com/v1.Function
      /spec/version: v3

  - kind: Application
    version: v1beta1
    plural: applications
    smallest: {components: []}
    addedRules: {}
    spec:
      components:
        - {name=: web, type=: service, properties~: $map, traits~: [{type=: sidecar, properties~: $map}]}
        - {name=: db, type=: service, externalRevision~: db-v1}
      policies~: [{name=: where, type=: placement, properties=: {p: $json}}]
      workflow~: {mode~: {steps: DAG}, steps~: *steps}
    status:
      status~: {$any: [running, rendering]}
      conditions~: *fullConditions
      services~: [{name: web, healthy: {$any: [true, false]}, details~: {ready: "1"}}, {name: db, healthy: true, message~: Up}]
      workflow~: *progress
    paths:
      /spec/components/0/properties: $map
      /spec/components/0/properties/p: $json
      /spec/workflow/mode: {subSteps: StepByStep}

  - kind: ComponentDefinition
    version: v1beta1
    plural: componentdefinitions
    smallest: {}
    # What the server fills in.
    addedRules:
      properties:
        spec: {default: {workload: {}}, properties: {workload: {default: {}, properties: {type: {default: autodetects.core.oam.dev}}}}}
    spec:
      workload~=: {type~: autodetects.core.oam.dev}
      schematic~=: *cue
      version~=: *version
      status~: {healthPolicy~: "isHealth: true", details~: "ready: 1"}
      extension~: $map
    status: *definitionStatus
    paths:
      /spec/extension: $map
      /spec/podSpecPath: spec.template.spec

  - kind: TraitDefinition
    version: v1beta1
    plural: traitdefinitions
    smallest: {definitionRef: {name: gates.example.com}}
    addedRules: {properties: {spec: {required: [definitionRef]}}}
    spec:
      definitionRef=: {name: gates.example.com}
      appliesToWorkloads~: ["*", deployments.apps]
      stage~: {$any: [PreDispatch, PostDispatch]}
      manageWorkload~: true
      version~=: *version
    status: *definitionStatus
    paths:
      /spec/appliesToWorkloads/-: jobs.batch
      /spec/controlPlaneOnly: {$any: [true, text]}

  - kind: WorkloadDefinition
    version: v1beta1
    plural: workloaddefinitions
    smallest: {definitionRef: {name: routes.example.com}}
    addedRules: {}
    spec:
      definitionRef: {name: routes.example.com, version~: v1}
      extension~: $map
    # It is written with the rest.
    status: {conditions~: *fullConditions}
    paths:
      /spec/extension/p: $json

  - kind: ScopeDefinition
    version: v1beta1
    plural: scopedefinitions
    smallest: {definitionRef: {name: zones.example.com}, allowComponentOverlap: true}
    addedRules: {}
    spec:
      definitionRef: {name: zones.example.com}
      allowComponentOverlap: {$any: [true, false]}
    status: {phase: Ready}
    paths:
      /spec/workloadRefsPath: spec.members

  - kind: PolicyDefinition
    version: v1beta1
    plural: policydefinitions
    smallest: {schematic: {cue: {template: "parameter: {...}"}}}
    addedRules: {properties: {spec: {required: [schematic], properties: {schematic: {required: [cue]}}}}}
    spec:
      schematic=: *cue
      priority~: {$any: [1, 2]}
      manageHealthCheck~: true
    status: *definitionStatus
    paths:
      /spec/scope: Application

  - kind: WorkflowStepDefinition
    version: v1beta1
    plural: workflowstepdefinitions
    smallest: {}
    addedRules: {}
    spec:
      schematic~=: *cue
      definitionRef~: {name: jobs.batch}
    status: *definitionStatus
    paths:
      /spec/version: *version

  - kind: DefinitionRevision
    version: v1beta1
    plural: definitionrevisions
    smallest: {revision: 1, revisionHash: a, definitionType: Trait}
    addedRules: {}
    spec:
      revision: {$any: [1, 2]}
      revisionHash: abc
      definitionType: {$any: [Trait, Policy], $bad: [Scope]}
      traitDefinition~: {metadata=: {name: a, creationTimestamp: null}, spec~: $json}
    status: {phase: Ready}
    paths:
      /spec/traitDefinition/spec: $json

  - kind: ApplicationRevision
    version: v1beta1
    plural: applicationrevisions
    smallest: {application: {}}
    addedRules: {}
    spec:
      application: {metadata=: {name: a, creationTimestamp: null}, spec~: $json}
      traitDefinitions~: {sidecar~: $map, scaler~: $map}
      referredObjects~: [$map, $map]
      compression~: {type~: zstd}
    status: {succeeded: {$any: [true, false]}, workflow~: *progress}
    paths:
      /spec/application/spec: $json
      /spec/traitDefinitions/sidecar: $map

  - kind: ResourceTracker
    version: v1beta1
    plural: resourcetrackers
    clusterScoped: true
    smallest: {applicationGeneration: 0}
    addedRules: {}
    spec:
      type~: {$any: [root, versioned]}
      applicationGeneration: {$any: [0, 1]}
      managedResources~: [{name: web, raw~: $map, deleted~: true}, {name: db, skipGC~: true}]
    status: $map
    paths:
      /spec/managedResources/0/deleted: true
      /spec/managedResources/-: {name: cache}

  - kind: Policy
    version: v1alpha1
    plural: policies
    inline: true
    smallest: {type: placement, properties: {}}
    addedRules: {}
    spec: {type=: placement, properties=: $map}
    status: {phase: Ready}
    paths:
      /properties/p: $json

  - kind: Workflow
    version: v1alpha1
    plural: workflows
    inline: true
    smallest: {}
    addedRules: {}
    spec: {mode~: {steps~: DAG}, steps~: *steps}
    status: {phase: Ready}
    paths:
      /steps/0/properties: $map
      /mode: {subSteps: DAG}

  - kind: WorkflowRun
    version: v1alpha1
    plural: workflowruns
    smallest: {workflowSpec: {}}
    addedRules: {properties: {spec: {required: [workflowSpec]}}}
    spec:
      workflowSpec=: {steps~: *steps}
      context~: $map
    status: {<<: *progress, mode: {steps~: DAG}, status: executing}
    paths:
      /spec/context/p: $json

  - kind: ServiceInstance
    group: packages.oam.dev
    version: v1alpha1
    plural: serviceinstances
    smallest: {package: tiny, version: 1.0.0}
    # The server's rule for the name.
    addedRules: {properties: {metadata: {properties: {name: {type: string, maxLength: 52, pattern: "^[a-z]([-a-z0-9]*[a-z0-9])?$"}}}}}
    spec:
      package: {$any: [tiny], $bad: [other]}
      version: 1.0.0
      values~: {$any: [$map, {size=: {$any: [1, 2]}, p~=: $json}, {size=: 2, q~=: $map, colour~=: red}]}
      valuesFrom~:
        - {path: password, secretKeyRef: {name: keys, key: {$any: [one, two]}}}
        - {path: token, secretKeyRef: {name: keys, key: token}}
      dependencyOf~: {$any: [shop, bank]}
      writtenFor~: {users: [alice, bob], digest: abc}
    status:
      conditions~: *conditions
      observedGeneration~: {$any: [1, 2]}
      appliedVersion~: {$any: [0.9.0, 1.0.0]}
      connection~: {host~: a, port~: {$any: [80, 443]}}
      # A release of 1.0.0 would tie the instance to this digest.
      releases~:
        - {number: 1, version: 0.9.0, digest: abc, created: "2024-01-02T03:04:05Z", writer: alice, action: install,
           phase: {$any: [Rendered, Ready]}, secretName: a-1, checksum: abc}
      objects~: [{apiVersion: v1, kind: Secret, name: a, status: Ready, retained~: true}]
      clusterObjects~: [{apiVersion: example.com/v1, kind: Zone, name: a, status: Waiting}]
      jobs~: [{name: setup, uid: u1, digest: abc, result~: $map}]
    paths:
      /spec/values: $map
      /spec/values/p: $json
      /spec/values/size: {$any: [3, null, 0]}
      /spec/version: {$any: [1.0.0, 9.0.0]}
      /spec/valuesFrom/0/secretKeyRef/key: three
      /spec/dependencyOf: shop

  - kind: ServicePackage
    group: packages.oam.dev
    version: v1alpha1
    plural: servicepackages
    # Each object is a pre-release of one package.
    namePrefix: tiny-1.0.0-
    addedRules: {}
    # Only the server misses an optional field, and that ends a sequence, so just one of them has mistakes.
    spec:
      package: $archive
      version: $archive
      type: $archive
      digest: $archive
      description: $archive
      appVersion=: $archive
      displayName=: $archive
      categories=: $archive
      schema=: $archive
    status: {phase: Ready}
    paths:
      /spec/package: tiny
      /spec/type: {$any: [chart, chart, operator]}
      /spec/stray: 1
      /spec/appVersion: "1"

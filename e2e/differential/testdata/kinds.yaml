# Templates for random objects.
#
#   key      A field that is normally there. As a mistake it is left out, null or of another type.
#   key~     The same, but left out half of the time.
#   key=     No mistakes are made in it, because only the server's own rules, and no CRD, could find them.
#   [a, b]   A list with its first item, and each other item half of the time.
#   $any     One of these. As a mistake, one of $bad.
#   $json    Any JSON. $map is any JSON object.
#
# Whatever an object names must be in platform.yaml.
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

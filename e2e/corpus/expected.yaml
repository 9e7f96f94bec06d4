# What `make corpus` must find in the public manifests that CI runs it on.
# Only a real mistake in a manifest belongs here. If the server refuses a
# dialect that real tools accept, fix the server.
accepted: 261
refusals:
  - file: v1alpha1/article/10-health.yaml
    reason: It is not YAML, because an unquoted []string starts a flow sequence.

  - file: v1alpha1/article/12-ManualScaler.yaml
    object: Trait/ManualScaler
    fields: [spec.properties]
    reason: The schema is not JSON, because a string in its list of required properties is never closed.

  - file: v1alpha1/article/13-my-app-deployment.yaml
    object: ApplicationConfiguration/my-app-deployment
    fields:
      - spec.scopes[0].name
      - spec.scopes[0].type
    reason: The scope's type is written where its name belongs, which leaves it with neither.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__nas__appconf_nas.yaml
    object: ApplicationConfiguration/nas-demo
    fields: [spec.subresources]
    reason: subresources is a field of a CustomResourceDefinition, and means nothing in a configuration.

  - file: v1alpha1/oam-dev+oam-go-sdk/examples__traits.yaml
    object: Trait/rollout
    fields: [spec.properties]
    reason: The schema is not JSON, because commas are missing between its members.

  - file: v1alpha1/oam-dev+oam-go-sdk/examples__traits.yaml
    object: Trait/servicebinding
    fields: [spec.properties]
    reason: The schema is not JSON, because commas are missing between its members.

  - file: v1alpha1/oam-dev+oamctl/examples__generate-oam.yaml
    object: ComponentSchematic/deployment-2migrate
    fields:
      - spec.parameters[0].type
      - spec.parameters[1].type
    reason: Neither parameter declares its type, which is required.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__helloworld-python-component.yaml
    object: ComponentSchematic/helloworld-python-v1
    fields:
      - spec.containers[0].ports[0].type
      - spec.name
    reason: The port says type where it means protocol, and the spec has a name that nothing reads.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__nginx-component.yaml
    object: ComponentSchematic/nginx-component-v1
    fields:
      - spec.containers[0].ports[0].type
      - spec.name
    reason: The port says type where it means protocol, and the spec has a name that nothing reads.

  - file: v1alpha1/oam-dev+rudr/examples__voting__configuration.yaml
    object: ApplicationConfiguration/voter-app
    fields:
      - spec.components[3].traits[0].hostname
      - spec.components[3].traits[0].path
      - spec.components[4].traits[0].hostname
      - spec.components[4].traits[0].path
    reason: The settings of both ingress traits are indented one level too little, so they fall outside properties.

  - file: v1alpha2/crossplane+oam-kubernetes-runtime/examples__data-passing__demo.yaml
    object: ApplicationConfiguration/example-appconfig
    fields:
      - spec.components[0].dataOutputs[0].OutputStore
      - spec.components[1].dataInputs[0].InputStore
    reason: Field names are case-sensitive, and these two must start with a small letter.

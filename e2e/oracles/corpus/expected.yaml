# What `make corpus` must find in the public manifests that CI runs it on.
# Only a refusal of one of the four classes below belongs here. If the server
# refuses a dialect that real tools accept, fix the server.
# The reasons are model-labelled.

# A project is GENERATION/REPOSITORY.
projectDepth: 2
# The built-in traits stand for these. The chart's ingress would refuse Rudr's own examples.
notInstalled:
  - v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__charts__rudr__templates__traits.yaml
  - v1alpha1/oam-dev+rudr/charts__rudr__templates__traits.yaml
# KubeVela's built-in definitions.
shipped: .rendered.yaml

accepted: 389
refusals:
  # Real mistakes.

  - file: v1alpha1/article/10-health.yaml
    reason: It is not YAML, because an unquoted []string starts a flow sequence.

  - file: v1alpha1/article/12-ManualScaler.yaml
    object: Trait/ManualScaler
    fields: [spec.properties]
    reason: The schema is not JSON, because a string in its list of required properties is never closed.

  - file: v1alpha1/article/13-my-app-deployment.yaml
    object: ApplicationConfiguration/my-app-deployment
    fields:
      - spec.components[0].traits[0].properties.CUSTOM_OBJECT
      - spec.scopes[0].name
      - spec.scopes[0].type
    reason: The scope's type is written where its name belongs, which leaves it with neither, and Ingress declares no CUSTOM_OBJECT.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__nas__appconf_nas.yaml
    object: ApplicationConfiguration/nas-demo
    fields:
      - spec.components[0].traits[0].name
      - spec.components[1].traits[0].name
      - spec.components[2].traits[0].name
      - spec.components[3].traits[0].name
      - spec.components[4].traits[0].name
      - spec.subresources
    reason: subresources is a field of a CustomResourceDefinition, and the project does not define the trait DeletionPolicy.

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
      - spec.components[3].traits[0].properties.hostname
      - spec.components[4].traits[0].hostname
      - spec.components[4].traits[0].path
      - spec.components[4].traits[0].properties.hostname
    reason: The settings of both ingress traits are indented one level too little, so they fall outside properties.

  - file: v1alpha2/crossplane+oam-kubernetes-runtime/examples__data-passing__demo.yaml
    object: ApplicationConfiguration/example-appconfig
    fields:
      - spec.components[0].dataOutputs[0].OutputStore
      - spec.components[1].dataInputs[0].InputStore
    reason: Field names are case-sensitive, and these two must start with a small letter.

  - file: v1alpha1/article/06-custom-single-app.yaml
    object: ApplicationConfiguration/custom-single-app
    fields:
      - spec.components[0].traits[0].properties[0].value
    reason: fromVariable is misspelt as fromVaraible.

  - file: v1alpha1/oam-dev+oam-go-sdk/pkg__examples__extendworkload__component.yaml
    object: ComponentSchematic/example-workload
    fields: [spec.workloadType]
    reason: The project's WorkloadType is in the group oam.dev, not core.oam.dev, so it cannot be installed.

  - file: v1alpha2/oam-dev+catalog/applications__istio__bookinfo__appconfig-1-bookinfo.yaml
    object: ApplicationConfiguration/bookinfo
    fields:
      - spec.components[3].scopes[0].scopeRef.kind
    reason: The project's ScopeDefinition misspells the Gateway's resource as gateways.netwoking.istio.scops.

  - file: v1alpha2/oam-dev+catalog/applications__istio__bookinfo__appconfig-2-bookinfo-reviews-v2.yaml
    object: ApplicationConfiguration/bookinfo
    fields:
      - spec.components[3].scopes[0].scopeRef.kind
    reason: The project's ScopeDefinition misspells the Gateway's resource as gateways.netwoking.istio.scops.

  - file: v1alpha2/oam-dev+catalog/applications__istio__bookinfo__appconfig-3-bookinfo-reviews-v3.yaml
    object: ApplicationConfiguration/bookinfo
    fields:
      - spec.components[3].scopes[0].scopeRef.kind
    reason: The project's ScopeDefinition misspells the Gateway's resource as gateways.netwoking.istio.scops.

  - file: v1alpha2/oam-dev+catalog/traits__metrichpatrait__config__samples__sample_component.yaml
    object: Component/example-component-mhpa
    fields:
      - spec.workload.spec.containers[0].imagePullPolicy
    reason: A ContainerizedWorkload's container has no imagePullPolicy.

  - file: v1alpha2/crossplane+oam-kubernetes-runtime/examples__flight-tracker__components__tracker-data-component.yaml
    object: Component/data-api
    fields:
      - spec.workload.spec.containers[0].env[4].value
    reason: The value of an environment variable is a number, where it must be a string.

  - file: v1beta1/kubevela+kubevela/docs__examples__helm-module__webapp-chart-cd.yaml
    object: ComponentDefinition/webapp-chart
    fields: [spec.schematic.helm]
    reason: KubeVela has removed schematic.helm from ComponentDefinition.

  - file: v1beta1/kubevela+kubevela/docs__examples__insert-secret__app.yaml
    object: Application/myapp
    fields: ["spec.components[1]"]
    reason: Its template leaves dbConn to +insertSecretTo, which KubeVela no longer fills, so the output is incomplete.

  - file: v1beta1/kubevela+kubevela/docs__examples__app-with-volumes__app-azure-disk-volume.yaml
    object: Application/app-worker
    fields:
      - spec.components[0].traits[0].properties.diskURI
      - spec.components[0].traits[0].properties.name
    reason: Kubernetes refuses the disk's URI, and so does not find the volume either.

  - file: v1beta1/kubevela+kubevela/docs__examples__app-with-volumes__app-task-volumes.yaml
    object: Application/app-task
    fields:
      - spec.components[0]
      - spec.components[0].properties.volumes[0].name
      - spec.components[0].properties.volumes[1].name
      - spec.components[0].properties.volumes[2].name
      - spec.components[0].properties.volumes[3].name
    reason: The component makes each volume an emptyDir, and the trait gives it a second source.

  - file: v1beta1/kubevela+kubevela/docs__examples__app-with-volumes__app-websvc-volumes.yaml
    object: Application/app-webservice
    fields:
      - spec.components[0]
      - spec.components[0].properties.volumes[0].name
      - spec.components[0].properties.volumes[1].name
      - spec.components[0].properties.volumes[2].name
      - spec.components[0].properties.volumes[3].name
    reason: The component makes each volume an emptyDir, and the trait gives it a second source.

  - file: v1beta1/kubevela+kubevela/docs__examples__app-with-volumes__app-worker-volumes.yaml
    object: Application/app-worker
    fields:
      - spec.components[0]
      - spec.components[0].properties.volumes[0].name
      - spec.components[0].properties.volumes[1].name
      - spec.components[0].properties.volumes[2].name
      - spec.components[0].properties.volumes[3].name
    reason: The component makes each volume an emptyDir, and the trait gives it a second source.

  # Parameters and properties that are not declared.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__first-app-config.yaml
    object: ApplicationConfiguration/first-app
    fields:
      - spec.components[0].traits[0].parameterValues[2].name
    reason: The built-in ingress takes servicePort, as Rudr's later examples do, and not service_port.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__image-pull-secret.yaml
    object: ApplicationConfiguration/example-image-pull-secret-task
    fields:
      - spec.components[0].parameterValues[0].name
    reason: Its component declares no message.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__manual-scaler.yaml
    object: ApplicationConfiguration/manual-scaler-example
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
    reason: Its component declares no poem or poet.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__multi-component.yaml
    object: ApplicationConfiguration/example-multi-component
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
      - spec.components[1].parameterValues[0].name
    reason: Its components declare no message or poem or poet.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__replicable-task.yaml
    object: ApplicationConfiguration/example-replicable-task
    fields:
      - spec.components[0].parameterValues[0].name
    reason: Its component declares no message.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__task.yaml
    object: ApplicationConfiguration/example-task
    fields:
      - spec.components[0].parameterValues[0].name
    reason: Its component declares no message.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__worker.yaml
    object: ApplicationConfiguration/worker-app
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
    reason: Its component declares no poem or poet.

  - file: v1alpha1/oam-dev+rudr/examples__autoscaler.yaml
    object: ApplicationConfiguration/autoscaler-example
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
    reason: Its component declares no poem or poet.

  - file: v1alpha1/oam-dev+rudr/examples__image-pull-secret.yaml
    object: ApplicationConfiguration/example-image-pull-secret-task
    fields:
      - spec.components[0].parameterValues[0].name
    reason: Its component declares no message.

  - file: v1alpha1/oam-dev+rudr/examples__manual-scaler.yaml
    object: ApplicationConfiguration/manual-scaler-example
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
    reason: Its component declares no poem or poet.

  - file: v1alpha1/oam-dev+rudr/examples__multi-component.yaml
    object: ApplicationConfiguration/example-multi-component
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
      - spec.components[1].parameterValues[0].name
    reason: Its components declare no message or poem or poet.

  - file: v1alpha1/oam-dev+rudr/examples__replicable-task.yaml
    object: ApplicationConfiguration/example-replicable-task
    fields:
      - spec.components[0].parameterValues[0].name
    reason: Its component declares no message.

  - file: v1alpha1/oam-dev+rudr/examples__task.yaml
    object: ApplicationConfiguration/example-task
    fields:
      - spec.components[0].parameterValues[0].name
    reason: Its component declares no message.

  - file: v1alpha1/oam-dev+rudr/examples__worker.yaml
    object: ApplicationConfiguration/worker-app
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
    reason: Its component declares no poem or poet.

  - file: v1beta1/kubevela+kubevela/docs__examples__advanced-cue__app2.yaml
    object: Application/testapp
    fields:
      - spec.components[0].traits[0]
      - spec.components[0].traits[0].properties.http
    reason: The built-in expose declares port, and no http. Its Service therefore has no port.

  - file: v1beta1/kubevela+kubevela/docs__examples__advanced-cue__app3.yaml
    object: Application/testapp
    fields:
      - spec.components[0].traits[0].properties.command
    reason: The built-in init-container declares cmd, and no command.

  - file: v1beta1/kubevela+kubevela/docs__examples__app-with-status__app.yaml
    object: Application/application-sample
    fields:
      - spec.components[0].properties.enemies
      - spec.components[0].properties.lives
    reason: The built-in worker declares neither enemies nor lives. The definition beside it, which does, is called nworker.

  - file: v1beta1/kubevela+kubevela/docs__examples__enduser__sample.yaml
    object: Application/website
    fields:
      - spec.components[0].traits[0].properties.cpuPercent
    reason: The built-in cpuscaler declares cpuUtil, and no cpuPercent.

  - file: v1beta1/kubevela+kubevela/docs__examples__live-diff__app-modified.yaml
    object: Application/livediff-demo
    fields:
      - spec.components[0].properties.enemies
      - spec.components[0].properties.lives
      - spec.components[1].properties.enemies
      - spec.components[1].properties.lives
      - spec.components[2].properties.enemies
      - spec.components[2].properties.lives
    reason: The project's myworker, which is another example's, declares neither enemies nor lives.

  # Capabilities that are not installed.

  - file: v1alpha1/article/02-backend.yaml
    object: ComponentSchematic/backend
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type data.oam.dev/v1.Cassandra.

  - file: v1alpha1/article/08-alibabacloudFunctions.yaml
    object: ComponentSchematic/alibabacloudFunctions
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type alibabacloud.com/v1.Function.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__nas__comp_ecs_vswitch.yaml
    object: ComponentSchematic/ecs-vswitch
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type ros.aliyun.com/v1alpha1.ECS_VSwitch.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__nas__comp_nas_accessgroup.yaml
    object: ComponentSchematic/nas-access-group
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type ros.aliyun.com/v1alpha1.NAS_AccessGroup.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__nas__comp_nas_filesystem.yaml
    object: ComponentSchematic/nas-file-system
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type ros.aliyun.com/v1alpha1.NAS_FileSystem.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__nas__comp_nas_mounttarget.yaml
    object: ComponentSchematic/nas-mount-target
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type ros.aliyun.com/v1alpha1.NAS_MountTarget.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__sls-by-ros-crd__comp_sls_index.yaml
    object: ComponentSchematic/sls-index
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type ros.aliyun.com/v1alpha1.SLS_Index.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__sls-by-ros-crd__comp_sls_logstore.yaml
    object: ComponentSchematic/sls-logstore
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type ros.aliyun.com/v1alpha1.SLS_Logstore.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__sls-by-ros-crd__comp_sls_project.yaml
    object: ComponentSchematic/sls-project
    fields: [spec.workloadType]
    reason: The project's files in this collection do not define the workload type ros.aliyun.com/v1alpha1.SLS_Project.

  - file: v1alpha1/oam-dev+cloud-provider/alibabacloud__ros__example__sls__appconf_sls.yaml
    object: ApplicationConfiguration/sls-demo
    fields:
      - spec.components[0].traits[0].name
      - spec.components[1].traits[0].name
      - spec.components[2].traits[0].name
    reason: The project's files in this collection do not define the trait DeletionPolicy.

  - file: v1alpha1/oam-dev+oam-crd-migration/crd__appconfig_v1alpha1_example.yaml
    object: ApplicationConfiguration/complete-app
    fields:
      - spec.components[0].traits[0].properties[0].name
      - spec.components[0].traits[0].properties[1].value
      - spec.components[0].traits[0].properties[2].name
      - spec.components[0].traits[0].properties[3].name
      - spec.components[0].traits[0].properties[4].name
    reason: The project's files in this collection do not define their trait rollout, and the built-in one has other properties.

  - file: v1alpha1/oam-dev+oam-go-sdk/examples__app.yaml
    object: ApplicationConfiguration/edas-app
    fields:
      - spec.components[0].traits[1].name
    reason: The project's Trait servicebinding is itself refused.

  - file: v1alpha1/oam-dev+rudr/at-v1.0.0-alpha.1__examples__autoscaler.yaml
    object: ApplicationConfiguration/autoscaler-example
    fields:
      - spec.components[0].parameterValues[0].name
      - spec.components[0].parameterValues[1].name
      - spec.components[0].traits[0].name
    reason: The built-in trait is auto-scaler, while this release's chart calls it autoscaler. The component also declares neither poet nor poem.

  - file: v1beta1/kubevela+catalog/addons__cloudshell__template.yaml
    object: Application/cloudshell
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define helm.

  - file: v1beta1/kubevela+catalog/addons__model-serving__template.yaml
    object: Application/model-serving
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define helm.

  - file: v1beta1/kubevela+catalog/addons__model-training__template.yaml
    object: Application/model-training
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define helm.

  - file: v1beta1/kubevela+catalog/examples__backstage__app-location.yaml
    object: Application/vela-app-location
    fields:
      - spec.components[0].traits[0].type
    reason: Neither the built-ins nor the project's files in this collection define backstage-location.

  - file: v1beta1/kubevela+catalog/examples__clickhouse__ckapp.yaml
    object: Application/ck-app
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define clickhouse.

  - file: v1beta1/kubevela+catalog/examples__crossplane-azure__resourceGroup.yaml
    object: Application/crossplane-azure-rg-app
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define azure-rg.

  - file: v1beta1/kubevela+catalog/examples__crossplane-azure__virtualNetwork.yaml
    object: Application/crossplane-azure-vnet-app
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define azure-vnet.

  - file: v1beta1/kubevela+catalog/examples__elasticsearch-operator__elasticsearch-apm.yaml
    object: Application/elasticsearch-apm-server-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define elasticsearch-apm-server.

  - file: v1beta1/kubevela+catalog/examples__elasticsearch-operator__elasticsearch-cluster-expose.yaml
    object: Application/elasticsearch-cluster-sample-with-custom-expose-trait
    fields:
      - spec.components[0].traits[0].type
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define elasticsearch-cluster or elasticsearch-cluster-expose.

  - file: v1beta1/kubevela+catalog/examples__elasticsearch-operator__kibana-expose.yaml
    object: Application/kibana-sample-with-custom-expose-trait
    fields:
      - spec.components[0].traits[0].type
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define kibana or kibana-expose.

  - file: v1beta1/kubevela+catalog/examples__fluxcd__helm-values-files.yaml
    object: Application/hello-kubernetes
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define helm.

  - file: v1beta1/kubevela+catalog/examples__fluxcd__oci-registry-helm.yaml
    object: Application/oci-app
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define helm.

  - file: v1beta1/kubevela+catalog/examples__kafka-operator__kafka-cluster.yaml
    object: Application/kafka-cluster-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define kafka-cluster.

  - file: v1beta1/kubevela+catalog/examples__kafka-operator__kafka-connector.yaml
    object: Application/kafka-connector-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define kafka-connector.

  - file: v1beta1/kubevela+catalog/examples__koordinator__koordinator-colocation-profile.yaml
    object: Application/colocation-profile-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define koordinator-colocation-profile.

  - file: v1beta1/kubevela+catalog/examples__kruise__cloneset.yaml
    object: Application/app-cloneset
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define cloneset.

  - file: v1beta1/kubevela+catalog/examples__kruise__rollout-gateway.yaml
    object: Application/canary-demo
    fields:
      - spec.components[0].traits[2].type
    reason: Neither the built-ins nor the project's files in this collection define kruise-rollout.

  - file: v1beta1/kubevela+catalog/examples__kube-trigger__sample.yaml
    object: Application/this-app-will-be-updated
    fields:
      - spec.components[1].type
    reason: Neither the built-ins nor the project's files in this collection define apprev-bumper.

  - file: v1beta1/kubevela+catalog/examples__loki__collect-std-with-nginx-parser.yaml
    object: Application/nginx-app-2
    fields:
      - spec.components[0].traits[0].type
    reason: Neither the built-ins nor the project's files in this collection define stdout-logs.

  - file: v1beta1/kubevela+catalog/examples__nacos-operator__nacos-type-standalone.yaml
    object: Application/nacos-cluster-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define nacos-cluster.

  - file: v1beta1/kubevela+catalog/examples__postgres-operator__demo.yaml
    object: Application/postgres-operator-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define postgres-cluster.

  - file: v1beta1/kubevela+catalog/examples__spark-kubernetes-operator__sparkapp-py.yaml
    object: Application/spark-app-v1
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define spark-workload.

  - file: v1beta1/kubevela+catalog/examples__vector-config__log2metric.yaml
    object: Application/vector
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define vector-log2metric.

  - file: v1beta1/kubevela+catalog/examples__volcano__volcano-pod-group.yaml
    object: Application/volcano-pod-group-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define volcano-pod-group.

  - file: v1beta1/kubevela+kubevela/docs__examples__canary-rollout-use-case__rollout-v2.yaml
    object: Application/book-info
    fields:
      - spec.components[0].traits[0].type
      - spec.components[0].traits[1].type
      - spec.components[1].traits[1].type
      - spec.workflow.steps[0].type
      - spec.workflow.steps[2].type
    reason: Neither the built-ins nor the project's files in this collection define canary-traffic, rollout, istio-gateway or canary-rollout.

  - file: v1beta1/kubevela+kubevela/docs__examples__custom-trait__app.yaml
    object: Application/website
    fields:
      - spec.components[0].traits[0].type
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define test-stateful or storageclass.

  - file: v1beta1/kubevela+kubevela/docs__examples__helm-module__helm-chart-app.yaml
    object: Application/myapp
    fields:
      - spec.components[0].traits[1].type
    reason: Neither the built-ins nor the project's files in this collection define virtualgroup.

  - file: v1beta1/kubevela+kubevela/docs__examples__imagepulljob__basic_image_pull.yaml
    object: Application/pullimage-sample
    fields:
      - spec.workflow.steps[0].type
      - spec.workflow.steps[1].type
    reason: Neither the built-ins nor the project's files in this collection define predownloadimage or apply.

  - file: v1beta1/kubevela+kubevela/docs__examples__kube-module__kube-app.yaml
    object: Application/myapp
    fields:
      - spec.components[0].traits[1].type
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define kube-worker or virtualgroup.

  - file: v1beta1/kubevela+kubevela/docs__examples__live-diff__app.yaml
    object: Application/livediff-demo
    fields:
      - spec.components[0].properties.enemies
      - spec.components[0].properties.lives
      - spec.components[0].traits[1].type
      - spec.components[1].properties.enemies
      - spec.components[1].properties.lives
    reason: The trait myscaler is not in this collection, and its myworker declares neither enemies nor lives.

  - file: v1beta1/kubevela+kubevela/docs__examples__rollout-trait__app-revert.yaml
    object: Application/rollout-trait-test
    fields:
      - spec.components[0].traits[0].type
    reason: Neither the built-ins nor the project's files in this collection define rollout.

  - file: v1beta1/kubevela+kubevela/docs__examples__rollout-trait__app-scale.yaml
    object: Application/rollout-trait-test
    fields:
      - spec.components[0].traits[0].type
    reason: Neither the built-ins nor the project's files in this collection define rollout.

  - file: v1beta1/kubevela+kubevela/docs__examples__rollout-trait__app-v2.yaml
    object: Application/rollout-trait-test
    fields:
      - spec.components[0].traits[0].type
    reason: Neither the built-ins nor the project's files in this collection define rollout.

  - file: v1beta1/kubevela+kubevela/docs__examples__rollout-trait__application.yaml
    object: Application/rollout-trait-test
    fields:
      - spec.components[0].traits[0].type
    reason: Neither the built-ins nor the project's files in this collection define rollout.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__app-jdbc.yaml
    object: Application/jdbc
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define alibaba-rds.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__application-force-delete.yaml
    object: Application/app-terraform-force-delete
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define alibaba-vpc.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__cloud-resource-provision-and-consume__application-aws-s3.yaml
    object: Application/app-aws-s3
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define aws-s3.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__cloud-resource-provision-and-consume__application-oss-deploy-website.yaml
    object: Application/a-static-website
    fields:
      - spec.components[0].type
      - spec.components[1].type
    reason: Neither the built-ins nor the project's files in this collection define alibaba-oss-website or deploy-website.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__cloud-resource-provision-and-consume__application-rds-data-outputs.yaml
    object: Application/webapp
    fields:
      - spec.components[0].properties.ports
      - spec.components[1].type
    reason: The component type alibaba-rds is not in this collection, and ports is a number where webservice takes a list.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__cloud-resource-provision-and-consume__application-rds.yaml
    object: Application/app-rds-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define alibaba-rds.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__cloud-resource-provision-and-consume__application-sls-store.yaml
    object: Application/app-sls-store-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define alibaba-sls-store.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__cloud-resource-provision-and-consume__application-vpc.yaml
    object: Application/app-vpc-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define alibaba-vpc.

  - file: v1beta1/kubevela+kubevela/docs__examples__terraform__cloud-resource-provision-and-consume__application-vswitch.yaml
    object: Application/app-vpc-sample
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define alibaba-vswitch.

  - file: v1beta1/kubevela+kubevela/docs__examples__workflow__Li-Auto-Inc__app.yaml
    object: Application/lixiang-app
    fields:
      - spec.components[1].type
    reason: Neither the built-ins nor the project's files in this collection define helm.

  - file: v1beta1/kubevela+kubevela/docs__examples__workflow__apply-remaining__app.yaml
    object: Application/application-remaining
    fields:
      - spec.components[0].type
      - spec.components[1].type
    reason: Neither the built-ins nor the project's files in this collection define singleton-server.

  - file: v1beta1/kubevela+kubevela/docs__examples__workflow__basic-app.yaml
    object: Application/application-sample
    fields:
      - spec.components[0].type
      - spec.components[1].type
      - spec.workflow.steps[0].type
      - spec.workflow.steps[1].type
    reason: Neither the built-ins nor the project's files in this collection define singleton-server, custom-apply-component or apply-with-ip.

  - file: v1beta1/kubevela+kubevela/docs__examples__workflow__canary-rollout__first-deploy.yaml
    object: Application/canary-test
    fields:
      - spec.components[0].traits[0].type
      - spec.components[0].traits[1].type
      - spec.components[1].traits[1].type
    reason: Neither the built-ins nor the project's files in this collection define canary-traffic, rollout or istio-gateway.

  - file: v1beta1/kubevela+kubevela/docs__examples__workflow__canary-rollout__rollout-v2.yaml
    object: Application/canary-test
    fields:
      - spec.components[0].traits[0].type
      - spec.components[0].traits[1].type
      - spec.components[1].traits[1].type
      - spec.workflow.steps[0].type
      - spec.workflow.steps[2].type
    reason: Neither the built-ins nor the project's files in this collection define canary-traffic, rollout, istio-gateway or canary-rollout.

  - file: v1beta1/kubevela+kubevela/docs__examples__workflow__depends-on-app__app.yaml
    object: Application/kruise
    fields:
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define helm.

  - file: v1beta1/kubevela+kubevela/docs__examples__workflow__rollout__first-scale.yaml
    object: Application/rollout-multi-comp
    fields:
      - spec.components[0].traits[0].type
      - spec.components[1].traits[0].type
    reason: Neither the built-ins nor the project's files in this collection define rollout.

  - file: v1beta1/tiagoReichert+PlatformCon-KubeVela-Crossplane/demonstration__application.yaml
    object: Application/my-app
    fields:
      - spec.components[0].traits[0].type
      - spec.components[0].type
    reason: Neither the built-ins nor the project's files in this collection define three-tier-app or ddb-table.

  # Traits on workloads that they do not apply to.

  - file: v1alpha1/oam-dev+rudr/examples__openfaasapp.yaml
    object: ApplicationConfiguration/openfaas
    fields:
      - spec.components[0].traits[0].name
    reason: manual-scaler does not apply to an OpenFaaS Function, in Rudr's chart either.

  - file: v1alpha1/oam-dev+rudr/examples__singleton-nginx-config.yaml
    object: ApplicationConfiguration/singleton-nginx-app
    fields:
      - spec.components[0].traits[0].name
    reason: ingress does not apply to a SingletonWorker, in Rudr's chart either.

  - file: v1alpha2/oam-dev+catalog/traits__metricstrait__metrics-demo__appConfig.yaml
    object: ApplicationConfiguration/sample-application-with-metrics
    fields:
      - spec.components[1].traits[0].trait.kind
    reason: The project's only definition of MetricsTrait does not list PodSpecWorkload.

# The controller runs every accepted configuration of these projects.
runtime:
  projects:
    - v1alpha1/oam-dev+rudr
    - v1alpha2/crossplane+oam-kubernetes-runtime
  synced: 16
  waiting: 3
  # Only a kind that is not installed, or a real mistake, belongs here.
  failures:
    - file: v1alpha1/oam-dev+rudr/examples__prometheusapp.yaml
      object: ApplicationConfiguration/prometheus
      message: >-
        prometheus-ap: Prometheus prometheus-ap: the cluster serves no Prometheus in monitoring.coreos.com/v1
      reason: The kind Prometheus comes with an operator that is not installed.

    - file: v1alpha2/crossplane+oam-kubernetes-runtime/examples__component-versioning__versioning-demo-app.yaml
      object: ApplicationConfiguration/example-appconfig-rollout
      message: >-
        trait SimpleRolloutTrait of example-component: SimpleRolloutTrait example-component-simplerollouttrait:
        the cluster serves no SimpleRolloutTrait in extend.oam.dev/v1alpha2
      reason: The kind SimpleRolloutTrait is not installed, and the project has no CRD for it.

    - file: v1alpha2/crossplane+oam-kubernetes-runtime/examples__flight-tracker__tracker-app-config.yaml
      object: ApplicationConfiguration/service-tracker
      message: >-
        trait Ingress of service-tracker-ui: Ingress tracker-ingress: the cluster serves no Ingress in extensions/v1beta1;
        data-api: spec.components[1].componentName: no Component or ComponentSchematic "data-api" exists
      reason: >-
        Kubernetes no longer serves Ingress in extensions/v1beta1. Also, the Component data-api is refused above for
        a number where a string belongs, although this configuration would overwrite it with a string.

    - file: v1alpha2/crossplane+oam-kubernetes-runtime/test__e2e-test__testdata__revision__app.yaml
      object: ApplicationConfiguration/example-appconfig
      message: >-
        example-component: Bar example-component: the cluster serves no Bar in example.com/v1;
        trait Bar of example-component: Bar example-component-bar: the cluster serves no Bar in example.com/v1
      reason: The kind Bar is not installed, and no manifest of the project has its CRD.

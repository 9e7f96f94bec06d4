- apiVersion: core.oam.dev/v1alpha1
  kind: Trait
  metadata:
    name: manual-scaler
    annotations:
      description: Runs a fixed number of replicas.
  spec:
    appliesTo:
      - core.oam.dev/v1alpha1.Server
      - core.oam.dev/v1alpha1.Worker
      - core.oam.dev/v1alpha1.Task
      - core.oam.dev/v1alpha2.ContainerizedWorkload
      - apps/v1.Deployment
      - apps/v1.StatefulSet
    properties:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      required: [replicaCount]
      properties:
        replicaCount:
          description: How many replicas to run. 0 stops the workload.
          type: integer
          minimum: 0
          maximum: 2147483647

- apiVersion: core.oam.dev/v1alpha1
  kind: Trait
  metadata:
    name: auto-scaler
    annotations:
      description: Adds and removes replicas as their load changes.
  spec:
    appliesTo:
      - core.oam.dev/v1alpha1.Server
      - core.oam.dev/v1alpha1.Worker
      - core.oam.dev/v1alpha2.ContainerizedWorkload
      - apps/v1.Deployment
      - apps/v1.StatefulSet
    properties:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      properties:
        minimum:
          description: The fewest replicas to keep.
          type: integer
          minimum: 1
          maximum: 2147483647
          default: 1
        maximum:
          description: The most replicas to run. Left out, it is ten more than the minimum.
          type: integer
          minimum: 1
          maximum: 2147483647
        cpu:
          description: The average use of CPU to aim for, as a percentage of what the containers ask for.
          type: integer
          minimum: 1
          maximum: 2147483647
        memory:
          description: The average use of memory to aim for, as a percentage of what the containers ask for.
          type: integer
          minimum: 1
          maximum: 2147483647

- apiVersion: core.oam.dev/v1alpha1
  kind: Trait
  metadata:
    name: ingress
    annotations:
      description: Sends HTTP requests from outside the cluster to a server.
  spec:
    appliesTo:
      - core.oam.dev/v1alpha1.Server
      - core.oam.dev/v1alpha1.SingletonServer
      - core.oam.dev/v1alpha2.ContainerizedWorkload
      - apps/v1.Deployment
      - apps/v1.StatefulSet
    properties:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      required: [hostname]
      properties:
        hostname:
          description: The host that clients ask for, in lower case, such as shop.example.com or *.example.com.
          type: string
          maxLength: 253
          pattern: '^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
        path:
          description: Only requests whose path starts with this are sent.
          type: string
          pattern: ^/
          default: /
        servicePort:
          description: The port of the component that gets the requests.
          type: integer
          minimum: 1
          maximum: 65535
          default: 80
        className:
          description: The IngressClass, which chooses the ingress controller. The default is the cluster's.
          type: string
        annotations:
          description: The annotations of the Ingress, by which its controller is configured.
          type: object
          additionalProperties: {type: string}
        tlsHosts:
          description: The hosts to serve over TLS, separated by commas.
          type: string
        tlsSecretName:
          description: The Secret that holds the certificate and key for those hosts.
          type: string

- apiVersion: core.oam.dev/v1alpha1
  kind: Trait
  metadata:
    name: volume-mounter
    annotations:
      description: Backs one of a component's volumes with persistent storage.
  spec:
    appliesTo:
      - core.oam.dev/v1alpha1.Server
      - core.oam.dev/v1alpha1.SingletonServer
      - core.oam.dev/v1alpha1.Worker
      - core.oam.dev/v1alpha1.SingletonWorker
      - core.oam.dev/v1alpha1.Task
      - core.oam.dev/v1alpha1.SingletonTask
      - core.oam.dev/v1alpha2.ContainerizedWorkload
    properties:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      required: [volumeName, storageClass]
      properties:
        volumeName:
          description: The volume to back, as a container of the component names it in resources.volumes.
          type: string
          minLength: 1
        storageClass:
          description: The StorageClass from which to claim the storage.
          type: string

- apiVersion: core.oam.dev/v1alpha1
  kind: Trait
  metadata:
    name: schedule
    annotations:
      description: Runs a task at set times, instead of once for each change.
  spec:
    appliesTo:
      - core.oam.dev/v1alpha1.Task
      - core.oam.dev/v1alpha1.SingletonTask
    properties:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      required: [cron]
      properties:
        cron:
          description: When to run, in cron's format, such as "30 2 * * *". A run is left out while an earlier one lasts.
          type: string
          minLength: 1
        timeZone:
          description: The time zone of those times, such as Europe/Berlin. The default is that of the control plane.
          type: string
        suspend:
          description: Whether to start no more runs for now.
          type: boolean

- apiVersion: core.oam.dev/v1alpha1
  kind: Trait
  metadata:
    name: rollout
    annotations:
      description: Replaces the pods in batches, and brings the last good release back if a batch is not healthy in time.
  spec:
    appliesTo:
      - core.oam.dev/v1alpha1.Server
      - core.oam.dev/v1alpha1.SingletonServer
      - core.oam.dev/v1alpha1.Worker
      - core.oam.dev/v1alpha1.SingletonWorker
      - core.oam.dev/v1alpha2.ContainerizedWorkload
      - apps/v1.Deployment
      - apps/v1.StatefulSet
    properties:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      required: [batches]
      properties:
        batches:
          description: The size of each batch, as a number of pods or a percentage such as "25%". The pods that are left form the last batch.
          type: array
          minItems: 1
          maxItems: 100
          items: {type: [integer, string]}
        pause:
          description: How long a batch must stay healthy before the next begins, such as 5m.
          type: string
          default: 0s
        approval:
          description: After which batches to wait for `kubectl oam resume`, instead of for the pause.
          type: string
          enum: [never, first, each]
          default: never
        deadline:
          description: How long a batch may take to become healthy. After that, the last good release comes back.
          type: string
          default: 10m

- apiVersion: core.oam.dev/v1alpha2
  kind: TraitDefinition
  metadata:
    name: manualscalertraits.core.oam.dev
    annotations:
      description: Runs a fixed number of replicas, as an embedded ManualScalerTrait.
  spec:
    definitionRef: {name: manualscalertraits.core.oam.dev}
    workloadRefPath: spec.workloadRef

- apiVersion: core.oam.dev/v1alpha1
  kind: WorkloadType
  metadata:
    name: server
    annotations:
      description: Containers that stay up and take requests, in any number of replicas.
  spec:
    group: core.oam.dev
    version: v1alpha1
    names: {kind: Server, singular: server, plural: servers}

- apiVersion: core.oam.dev/v1alpha1
  kind: WorkloadType
  metadata:
    name: singleton-server
    annotations:
      description: Containers that stay up and take requests, never in more than one replica.
  spec:
    group: core.oam.dev
    version: v1alpha1
    names: {kind: SingletonServer, singular: singletonserver, plural: singletonservers}

- apiVersion: core.oam.dev/v1alpha1
  kind: WorkloadType
  metadata:
    name: worker
    annotations:
      description: Containers that stay up and have no ports, in any number of replicas.
  spec:
    group: core.oam.dev
    version: v1alpha1
    names: {kind: Worker, singular: worker, plural: workers}

- apiVersion: core.oam.dev/v1alpha1
  kind: WorkloadType
  metadata:
    name: singleton-worker
    annotations:
      description: Containers that stay up and have no ports, never in more than one replica.
  spec:
    group: core.oam.dev
    version: v1alpha1
    names: {kind: SingletonWorker, singular: singletonworker, plural: singletonworkers}

- apiVersion: core.oam.dev/v1alpha1
  kind: WorkloadType
  metadata:
    name: task
    annotations:
      description: Containers that run to their end, in any number of replicas.
  spec:
    group: core.oam.dev
    version: v1alpha1
    names: {kind: Task, singular: task, plural: tasks}

- apiVersion: core.oam.dev/v1alpha1
  kind: WorkloadType
  metadata:
    name: singleton-task
    annotations:
      description: Containers that run to their end, never in more than one replica.
  spec:
    group: core.oam.dev
    version: v1alpha1
    names: {kind: SingletonTask, singular: singletontask, plural: singletontasks}

- apiVersion: core.oam.dev/v1alpha2
  kind: WorkloadDefinition
  metadata:
    name: containerizedworkloads.core.oam.dev
    annotations:
      description: Containers that stay up, as the workload of a Component.
  spec:
    definitionRef: {name: containerizedworkloads.core.oam.dev}
    childResourceKinds:
      - {apiVersion: apps/v1, kind: Deployment}
      - {apiVersion: v1, kind: Service}

- apiVersion: core.oam.dev/v1alpha2
  kind: WorkloadDefinition
  metadata:
    name: serviceinstances.packages.oam.dev
    annotations:
      description: An instance of a service package, as the workload of a Component.
  spec:
    definitionRef: {name: serviceinstances.packages.oam.dev, version: v1alpha1}

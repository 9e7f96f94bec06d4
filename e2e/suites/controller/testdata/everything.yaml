# Each core workload type, and every field of a container.
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: server}
spec:
  workloadType: core.oam.dev/v1alpha1.Server
  osType: Linux
  arch: x86
  parameters: [{name: level, type: integer, default: 3}]
  containers:
    - name: Main_1
      image: {name: example.com/web, digest: "sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}
      imagePullSecret: registry
      cmd: [serve]
      args: [--fast]
      env: [{name: LEVEL, fromParam: level}]
      config: [{path: /etc/web/a.conf, value: a}, {path: /etc/web/level, fromParam: level}]
      ports: [{name: http, containerPort: 80}, {name: a-name-that-is-too-long, containerPort: 53, protocol: udp}]
      livenessProbe: {httpGet: {path: /, port: 80, httpHeaders: [{name: Host, value: a}]}}
      readinessProbe: {tcpSocket: {port: 80}}
      startupProbe: {exec: {command: ["true"]}}
      resources:
        cpu: {required: 0.25}
        memory: {required: 100MB}
        gpu: {required: 1}
        extended: [{name: example.com/v1.Accelerator, required: "2"}]
        volumes:
          - {name: data, mountPath: /data, disk: {required: 1G}}
          - {name: Scratch, mountPath: /tmp, disk: {required: 10M, ephemeral: true}}
          - {name: shared, mountPath: /shared, accessMode: RO, sharingPolicy: Shared}
    - name: sidecar
      image: example.com/sidecar
      ports: [{name: http, containerPort: 81}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: singletonserver}
spec:
  workloadType: core.oam.dev/v1alpha1.SingletonServer
  containers: [{name: main, image: example.com/main, ports: [{name: http, containerPort: 80}]}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: worker}
spec:
  workloadType: core.oam.dev/v1alpha1.Worker
  containers: [{name: main, image: example.com/main}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: singletonworker}
spec:
  workloadType: core.oam.dev/v1alpha1.SingletonWorker
  containers: [{name: main, image: example.com/main}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: task}
spec:
  workloadType: core.oam.dev/v1alpha1.Task
  containers: [{name: main, image: example.com/main}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: singletontask}
spec:
  workloadType: core.oam.dev/v1alpha1.SingletonTask
  containers: [{name: main, image: example.com/main}]
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: portless}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers:
        - name: main
          image: example.com/main
          env: [{name: KEY, fromSecret: {name: keys, key: a}}]
          config: [{path: /etc/key, fromSecret: {name: keys, key: b}}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: everything}
spec:
  scopes:
    - {name: private, type: core.oam.dev/v1alpha1.Network}
    - {name: health, type: core.oam.dev/v1alpha1.Health, properties: {healthThresholdPercentage: 50, requiredHealthyComponents: worker}}
  components:
    - componentName: server
      instanceName: server
      traits:
        - {name: volume-mounter, properties: {volumeName: shared, storageClass: fast}}
        - {name: ingress, properties: {hostname: a.example.com, tlsHosts: a.example.com, tlsSecretName: tls}}
        - {name: ingress, properties: {hostname: b.example.com, path: /b, servicePort: 81}}
        - {name: manual-scaler, properties: {replicaCount: 2}}
      applicationScopes: [everything]
    - {componentName: singletonserver, instanceName: 1_Odd.Name}
    - {componentName: worker, instanceName: worker, traits: [{name: auto-scaler}], applicationScopes: [health]}
    - {componentName: singletonworker, instanceName: singletonworker}
    - {componentName: task, instanceName: task, traits: [{name: manual-scaler, properties: {replicaCount: 4}}]}
    - {componentName: singletontask, instanceName: singletontask}
    - {componentName: portless, instanceName: portless}

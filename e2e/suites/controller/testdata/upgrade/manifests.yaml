apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: db}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers:
        - name: main
          image: example.com/db:1
          ports: [{name: sql, containerPort: 5432}]
          resources: {volumes: [{name: data, mountPath: /data, disk: {required: 1Gi}}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: resizer}
spec:
  workloadType: core.oam.dev/v1alpha1.SingletonServer
  containers:
    - name: main
      image: example.com/resizer
      ports: [{name: http, containerPort: 80}]
      config: [{path: /etc/resizer, value: fast}]
      resources: {volumes: [{name: scratch, mountPath: /scratch, disk: {required: 200M, ephemeral: true}}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: seed}
spec:
  workloadType: core.oam.dev/v1alpha1.Task
  containers: [{name: main, image: example.com/seed}]
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: network}
spec:
  scopes: [{name: private, type: core.oam.dev/v1alpha1.Network}]
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: store}
spec:
  components:
    - revisionName: db-v1
      applicationScopes: [private]
    - componentName: resizer
      traits:
        - trait: {name: volume-mounter, properties: {volumeName: scratch, storageClass: fast}}
        - trait: {name: ingress, properties: {hostname: resizer.example.com}}
    - componentName: seed
    - componentName: db
      instanceName: replica
      dependencies: [db-v1]

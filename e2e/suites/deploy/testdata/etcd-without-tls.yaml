# What the upgrade depends on in the manifests of commit 50d0971: etcd's arguments and probe, the fields of its
# StatefulSet that cannot change, and the server's argument.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: oam-etcd, namespace: oam-system}
spec:
  replicas: 3
  serviceName: oam-etcd
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: oam-etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: oam-etcd}
    spec:
      containers:
        - name: etcd
          image: gcr.io/etcd-development/etcd:v3.7.4
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://$(POD_NAME).oam-etcd.oam-system.svc:2379
            - --initial-advertise-peer-urls=http://$(POD_NAME).oam-etcd.oam-system.svc:2380
            - --initial-cluster=oam-etcd-0=http://oam-etcd-0.oam-etcd.oam-system.svc:2380,oam-etcd-1=http://oam-etcd-1.oam-etcd.oam-system.svc:2380,oam-etcd-2=http://oam-etcd-2.oam-etcd.oam-system.svc:2380
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: oam-apiserver, namespace: oam-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: oam-apiserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: oam-apiserver}
    spec:
      containers:
        - name: server
          image: oam-apiserver:0.1.0
          args:
            - --etcd-servers=http://oam-etcd-0.oam-etcd.oam-system.svc:2379,http://oam-etcd-1.oam-etcd.oam-system.svc:2379,http://oam-etcd-2.oam-etcd.oam-system.svc:2379

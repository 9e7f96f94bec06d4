apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: oam-etcd
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd
spec:
  replicas: 3
  serviceName: oam-etcd
  # No member is ready before a second one has started.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-etcd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oam-etcd
    spec:
      automountServiceAccountToken: false
      # etcd reads variables that start with ETCD_, as a Service's may.
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: oam-etcd
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: oam-etcd
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: etcd
          image: gcr.io/etcd-development/etcd:v3.7.4
          command: [/usr/local/bin/etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://$(POD_NAME).oam-etcd.oam-system.svc:2379
            - --initial-advertise-peer-urls=http://$(POD_NAME).oam-etcd.oam-system.svc:2380
            - --initial-cluster=oam-etcd-0=http://oam-etcd-0.oam-etcd.oam-system.svc:2380,oam-etcd-1=http://oam-etcd-1.oam-etcd.oam-system.svc:2380,oam-etcd-2=http://oam-etcd-2.oam-etcd.oam-system.svc:2380
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        # Room for etcd's quota of 2 GiB, a second copy during defragmentation, and its log.
        resources:
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: oam-etcd
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd
spec:
  clusterIP: None
  # The members must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: oam-etcd
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: oam-etcd
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-etcd
---
# This etcd has no authentication, so this policy is all that keeps other pods from it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: oam-etcd
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: oam-etcd
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: oam-apiserver
      ports: [{port: client}]
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: oam-etcd
      ports: [{port: client}, {port: peer}]
    - ports: [{port: metrics}]

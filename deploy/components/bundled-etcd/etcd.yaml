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
      annotations:
        kubectl.kubernetes.io/default-container: etcd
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
      initContainers:
        # Keeps members that have lost their volumes from founding a second, empty cluster. See docs/etcd.md.
        - name: check-volume
          image: oam-apiserver:0.2.0
          args:
            - bundled-etcd
            - check-volume
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --peer-urls=https://oam-etcd-0.oam-etcd.oam-system.svc:2382,https://oam-etcd-1.oam-etcd.oam-system.svc:2382,https://oam-etcd-2.oam-etcd.oam-system.svc:2382
            # Members that are still to be upgraded to TLS answer here.
            - --peer-urls=http://oam-etcd-0.oam-etcd.oam-system.svc:2380,http://oam-etcd-1.oam-etcd.oam-system.svc:2380,http://oam-etcd-2.oam-etcd.oam-system.svc:2380
            - --etcd-cafile=/var/run/etcd/ca.crt
            - --etcd-certfile=/var/run/etcd/tls.crt
            - --etcd-keyfile=/var/run/etcd/tls.key
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd, readOnly: true}
            - {name: tls, mountPath: /var/run/etcd, readOnly: true}
      containers:
        - name: etcd
          image: gcr.io/etcd-development/etcd:v3.7.4
          command: [/usr/local/bin/etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=https://0.0.0.0:2379
            # With HTTP on a port of its own, etcd serves gRPC directly and not through Go's HTTP server.
            - --listen-client-http-urls=https://127.0.0.1:2383
            # Not the usual 2380, which is where members that were set up without TLS expect each other.
            - --listen-peer-urls=https://0.0.0.0:2382
            # A kubelet's probe cannot show a certificate. This port serves only health and metrics.
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=https://$(POD_NAME).oam-etcd.oam-system.svc:2379
            - --initial-advertise-peer-urls=https://$(POD_NAME).oam-etcd.oam-system.svc:2382
            - --initial-cluster=oam-etcd-0=https://oam-etcd-0.oam-etcd.oam-system.svc:2382,oam-etcd-1=https://oam-etcd-1.oam-etcd.oam-system.svc:2382,oam-etcd-2=https://oam-etcd-2.oam-etcd.oam-system.svc:2382
            - --client-cert-auth
            - --trusted-ca-file=/var/run/etcd/ca.crt
            - --cert-file=/var/run/etcd/tls.crt
            - --key-file=/var/run/etcd/tls.key
            - --peer-client-cert-auth
            - --peer-trusted-ca-file=/var/run/etcd/ca.crt
            - --peer-cert-file=/var/run/etcd/tls.crt
            - --peer-key-file=/var/run/etcd/tls.key
            # A peer is known by its certificate's name, and not by its address, which DNS learns late for a new pod.
            - --peer-cert-allowed-cn=oam-etcd
            - --peer-skip-client-san-verification
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: client, containerPort: 2379}
            - {name: metrics, containerPort: 2381}
            - {name: peer, containerPort: 2382}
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
            - {name: tls, mountPath: /var/run/etcd, readOnly: true}
        # Moves a member that was set up without TLS over to it, and is idle otherwise. See docs/etcd.md.
        - name: upgrade
          image: oam-apiserver:0.2.0
          args:
            - bundled-etcd
            - upgrade-to-tls
            - --name=$(POD_NAME)
            - --members=oam-etcd-0=https://oam-etcd-0.oam-etcd.oam-system.svc:2382,oam-etcd-1=https://oam-etcd-1.oam-etcd.oam-system.svc:2382,oam-etcd-2=https://oam-etcd-2.oam-etcd.oam-system.svc:2382
            - --local-peer-url=https://127.0.0.1:2382
            - --local-gateway-url=https://127.0.0.1:2383
            - --plain-peer-address=0.0.0.0:2380
            - --readiness-address=0.0.0.0:2384
            # In the upgrade to TLS, this gives the server's pods time to be replaced before the last member is.
            # minReadySeconds would not: many versions of Kubernetes ignore it in a rolling update of parallel pods.
            - --ready-delay=30s
            - --etcd-cafile=/var/run/etcd/ca.crt
            - --etcd-certfile=/var/run/etcd/tls.crt
            - --etcd-keyfile=/var/run/etcd/tls.key
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: upgrade-ready, containerPort: 2384}
          readinessProbe:
            tcpSocket: {port: upgrade-ready}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /var/run/etcd, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: oam-etcd-member-tls
            defaultMode: 0440
            # Naming the keys makes a new pod wait for them, and a running pod keep its files if they go missing.
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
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
    - {name: peer, port: 2382}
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
# A second barrier beside mutual TLS.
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
      # Port 2380 is open only during the upgrade to TLS, in which `peer` also means 2380 for the old pods.
      ports: [{port: client}, {port: peer}, {port: 2380}]
    - ports: [{port: metrics}]

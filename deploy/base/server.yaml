apiVersion: apps/v1
kind: Deployment
metadata:
  name: oam-apiserver
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-apiserver
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oam-apiserver
    spec:
      serviceAccountName: oam-apiserver
      # While no replica runs, no namespace in the cluster can be deleted.
      priorityClassName: system-cluster-critical
      # More than the shutdown delay and the 20 s that requests then get.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: oam-apiserver
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: oam-apiserver
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: oam-apiserver:0.2.0
          args:
            - serve
            - --secure-port=8443
            - --shutdown-delay-duration=10s
          ports:
            - {name: https, containerPort: 8443}
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 45
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          # No memory limit: the cache grows with the objects. docs/performance.md has the sizing.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: oam-apiserver
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  selector:
    app.kubernetes.io/name: oam-apiserver
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: oam-apiserver
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-apiserver

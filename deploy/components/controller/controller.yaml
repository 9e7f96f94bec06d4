apiVersion: apps/v1
kind: Deployment
metadata:
  name: oam-controller
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oam-controller
    spec:
      serviceAccountName: oam-controller
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: oam-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: oam-apiserver:0.2.0
          args:
            - controller
            - --metrics-bind-address=0.0.0.0:8080
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            # This memory is enough for 2,000 applications with full history. Add 40 MiB for each further 1,000.
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: charts, mountPath: /tmp}
      volumes:
        # Helm's input and output hold passwords, so they stay off the node's disk.
        - name: charts
          emptyDir: {medium: Memory, sizeLimit: 128Mi}

# Objects as people write them, with the corners of Kubernetes' schemas: quantities as
# numbers, ports by name, nulls, empty objects and base64.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  creationTimestamp: null
  labels: {app.kubernetes.io/name: shop}
  annotations: {example.com/notes: "[draft] see the runbook"}
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      creationTimestamp: null
      labels: {app: shop}
    spec:
      nodeSelector: null
      securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
      tolerations: [{key: dedicated, operator: Exists, effect: NoSchedule}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: shop}}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchExpressions: [{key: app, operator: In, values: [shop]}]}
      initContainers:
        - {name: migrate, image: example.com/shop:3, command: [sh, -c, "[ -f /done ] || migrate $(DB)"], resources: {}}
      containers:
        - name: web
          image: example.com/shop:3
          args: null
          ports: [{name: http, containerPort: 8080}, {name: quic, containerPort: 8080, protocol: UDP}]
          envFrom: [{configMapRef: {name: shop, optional: true}}]
          env:
            - {name: EMPTY}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1}}}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: shop, key: password}}}
          resources:
            requests: {cpu: 0.25, memory: 128Mi}
            limits: {cpu: 2, memory: 1073741824}
          livenessProbe: {httpGet: {path: /alive, port: http}, periodSeconds: 20}
          readinessProbe: {tcpSocket: {port: 8080}}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          securityContext: {capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}
          volumeMounts: [{name: scratch, mountPath: /tmp}, {name: settings, mountPath: /etc/shop}]
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: settings, projected: {defaultMode: 0440, sources: [{configMap: {name: shop}}]}}
status: {}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  serviceName: ledger
  podManagementPolicy: Parallel
  updateStrategy: {rollingUpdate: {partition: 0}}
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      containers:
        - name: db
          image: example.com/ledger:16
          startupProbe: {exec: {command: [ready]}, failureThreshold: 30}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "*/15 2-4 * * MON"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      ttlSecondsAfterFinished: 3600
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: report, image: example.com/report:1, imagePullPolicy: IfNotPresent}]
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  type: ClusterIP
  selector: {app: shop}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: quic, port: 80, targetPort: 8080, protocol: UDP}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
immutable: true
data:
  shop.ini: |
    [server]
    port = 8080
  origins: '["https://shop.example.com"]'
binaryData:
  seed.bin: AAECAw==
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  ingressClassName: public
  tls: [{hosts: [shop.example.com], secretName: shop-tls}]
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: shop, port: {name: http}}}}

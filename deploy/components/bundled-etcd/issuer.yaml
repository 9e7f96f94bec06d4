# The issuer fills these three. They exist beforehand because RBAC cannot limit `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: oam-etcd-ca
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd-issuer
---
apiVersion: v1
kind: Secret
metadata:
  name: oam-etcd-member-tls
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd-issuer
---
apiVersion: v1
kind: Secret
metadata:
  name: oam-etcd-client-tls
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd-issuer
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: oam-etcd-issuer
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd-issuer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: oam-etcd-issuer
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd-issuer
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [oam-etcd-ca, oam-etcd-member-tls, oam-etcd-client-tls]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: oam-etcd-issuer
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd-issuer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: oam-etcd-issuer
subjects:
  - kind: ServiceAccount
    namespace: oam-system
    name: oam-etcd-issuer
---
# A pod of its own, so that neither etcd nor the server holds the CA's key, and neither has to run for a renewal.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oam-etcd-issuer
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-etcd-issuer
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-etcd-issuer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oam-etcd-issuer
    spec:
      serviceAccountName: oam-etcd-issuer
      # etcd and the server wait for this pod when they are installed, and after their certificates have expired.
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: issuer
          image: oam-apiserver:0.2.0
          args:
            - bundled-etcd
            - issue-certificates
            - --readiness-address=0.0.0.0:8081
          ports:
            - {name: ready, containerPort: 8081}
          # No liveness probe: a restart would forget the CA, which this pod writes back if its Secret is emptied.
          readinessProbe:
            tcpSocket: {port: ready}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

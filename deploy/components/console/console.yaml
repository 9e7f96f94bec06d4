# Nothing is bound to this account, and its token is not mounted. The console acts only with its users' tokens.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: oam-console
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-console
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: oam-console
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-console
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters:
      - name: own
        cluster: {server: "https://kubernetes.default.svc", certificate-authority: ca.crt}
    users:
      - {name: nobody, user: {}}
    contexts:
      - {name: own, context: {cluster: own, user: nobody}}
    current-context: own
---
apiVersion: v1
kind: Service
metadata:
  name: oam-console
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-console
spec:
  selector:
    app.kubernetes.io/name: oam-console
  ports:
    - {name: https, port: 443, targetPort: https, appProtocol: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oam-console
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-console
spec:
  # The console keeps no state, so there may be more.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-console
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oam-console
    spec:
      serviceAccountName: oam-console
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: console
          image: oam-apiserver:0.2.0
          args:
            - console
            - --shared
            - --port=8443
            - --kubeconfig=/etc/oam-console/cluster/kubeconfig
            - --tls-cert-file=/etc/oam-console/tls/tls.crt
            - --tls-private-key-file=/etc/oam-console/tls/tls.key
            - --self-signed-until-issued
          ports:
            - {name: https, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            # Eight plans at once each hold the OAM objects of a namespace and of the platform.
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cluster, mountPath: /etc/oam-console/cluster, readOnly: true}
            - {name: tls, mountPath: /etc/oam-console/tls, readOnly: true}
      volumes:
        - name: cluster
          projected:
            sources:
              - configMap: {name: oam-console}
              - configMap: {name: kube-root-ca.crt}
        # Until you create this Secret, the console serves a self-signed certificate.
        - name: tls
          secret: {secretName: oam-console-tls, optional: true}

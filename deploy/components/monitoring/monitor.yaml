apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: oam-apiserver
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: oam-apiserver
  endpoints:
    - port: https
      scheme: https
      # Prometheus's own account, which needs the right to get /metrics, as it does for kube-apiserver.
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: oam-apiserver.oam-system.svc
        # With cert-manager, the Secret is oam-apiserver-tls.
        ca:
          secret: {name: oam-apiserver-certificates, key: ca.crt}

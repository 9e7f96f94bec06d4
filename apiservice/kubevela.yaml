# This sends core.oam.dev/v1beta1, KubeVela's version, to the same Service.
# Leave it out of a cluster that keeps KubeVela's CRDs: it would hide them and their objects.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.core.oam.dev
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  group: core.oam.dev
  version: v1beta1
  groupPriorityMinimum: 1000
  # The highest, which makes this the version that kubectl prefers.
  versionPriority: 30
  service:
    namespace: oam-system
    name: oam-apiserver
    port: 443

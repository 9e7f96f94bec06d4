# These send v1alpha1 and v1alpha2 of core.oam.dev, catalog.oam.dev and packages.oam.dev
# to the Service oam-system/oam-apiserver. v1beta1 is in kubevela.yaml.
# caBundle is left out because it differs in every cluster: see certs/README.md.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.core.oam.dev
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  group: core.oam.dev
  version: v1alpha1
  # The priority that Kubernetes gives to groups made of CRDs.
  groupPriorityMinimum: 1000
  versionPriority: 10
  service:
    namespace: oam-system
    name: oam-apiserver
    port: 443
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha2.core.oam.dev
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  group: core.oam.dev
  version: v1alpha2
  groupPriorityMinimum: 1000
  # kubectl prefers this version to v1alpha1.
  versionPriority: 20
  service:
    namespace: oam-system
    name: oam-apiserver
    port: 443
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.catalog.oam.dev
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  group: catalog.oam.dev
  version: v1alpha1
  # Below CRDs, so that a capability never takes a name from a real resource.
  groupPriorityMinimum: 900
  versionPriority: 10
  service:
    namespace: oam-system
    name: oam-apiserver
    port: 443
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.packages.oam.dev
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  group: packages.oam.dev
  version: v1alpha1
  groupPriorityMinimum: 1000
  versionPriority: 10
  service:
    namespace: oam-system
    name: oam-apiserver
    port: 443

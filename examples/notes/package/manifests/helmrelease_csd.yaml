apiVersion: osc.io/v1beta1
kind: CustomServiceDefinition
metadata:
  name: notes
spec:
  CRDRef:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: notes.helm.osc.huawei.com}
  role: serviceEntity
  descriptors:
    spec:
      - displayName: Password
        description: Left empty, one is generated.
        path: password
        x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:password"]

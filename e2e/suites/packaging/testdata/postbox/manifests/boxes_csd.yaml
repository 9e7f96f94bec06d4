apiVersion: osc.io/v1beta1
kind: CustomServiceDefinition
metadata: {name: boxes}
spec:
  CRDRef:
    metadata: {name: boxes.postbox.example.com}
  role: serviceEntity
  defaultConfiguration: '{"apiVersion": "postbox.example.com/v1", "kind": "Box", "spec": {"release": "new"}}'
  versionDefinition: {mode: tag, path: spec.release, tags: [old, new]}

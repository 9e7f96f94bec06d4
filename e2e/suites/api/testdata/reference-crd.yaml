# A custom resource with the shape of Component, served by kube-apiserver itself.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: references.e2e.test
spec:
  group: e2e.test
  scope: Namespaced
  names: {kind: Reference, plural: references}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [workload]
              properties:
                workload:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                parameters:
                  type: array
                  items:
                    type: object
                    required: [name, fieldPaths]
                    properties:
                      name: {type: string}
                      fieldPaths: {type: array, items: {type: string}}
                      required: {type: boolean, default: false}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}

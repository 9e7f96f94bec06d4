# A CustomResourceDefinition of either version. The cluster checks the rest.
type: object
required: [apiVersion, kind, metadata, spec]
properties:
  status: {}
  apiVersion: {type: string, minLength: 1, enum: [apiextensions.k8s.io/v1, apiextensions.k8s.io/v1beta1]}
  kind: {type: string, minLength: 1, enum: [CustomResourceDefinition]}
  metadata:
    type: object
    required: [name]
    additionalProperties: true
    properties:
      name: &text {type: string}
  spec:
    type: object
    required: [group, names]
    properties:
      group: *text
      scope: {type: string, enum: [Namespaced, Cluster]}
      names:
        type: object
        required: [kind, plural]
        additionalProperties: true
        properties: {kind: *text, plural: *text}
      versions:
        type: array
        maxItems: 64
        items:
          type: object
          required: [name]
          additionalProperties: true
          properties:
            name: *text
            served: &flag {type: boolean}
            storage: *flag
            schema: &map {type: object}
      conversion: *map
      preserveUnknownFields: *flag
      version: *text
      validation: *map
      subresources: *map
      additionalPrinterColumns: {type: array, items: *map}

# The part of Chart.yaml and requirements.yaml that is read here. Helm checks the rest.
type: object
additionalProperties: true
properties:
  name: &text {type: string}
  version: *text
  annotations: {type: object}
  dependencies:
    type: array
    maxItems: 256
    items:
      type: object
      required: [name]
      additionalProperties: true
      properties:
        name: &name {type: string, maxLength: 250}
        alias: *name
        condition: {type: string, maxLength: 1000}
        tags: {type: array, maxItems: 16, items: *name}
        import-values: {type: array, maxItems: 64}

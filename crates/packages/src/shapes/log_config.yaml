type: object
required: [spec]
properties:
  apiVersion: {type: string, minLength: 1, enum: [osc.io/v1]}
  kind: {type: string, minLength: 1, enum: [LogConfig]}
  metadata: {type: object}
  spec:
    type: object
    required: [logConfigItems]
    properties:
      logConfigItems:
        type: array
        items:
          type: object
          required: [logPaths]
          properties:
            name: {type: string}
            labelSelector: {type: object, additionalProperties: {type: string}}
            logPaths: {type: array, minItems: 1, maxItems: 64, items: {type: string, maxLength: 512}}

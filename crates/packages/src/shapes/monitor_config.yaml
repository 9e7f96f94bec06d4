type: object
required: [spec]
properties:
  apiVersion: {type: string, minLength: 1, enum: [osc.io/v1]}
  kind: {type: string, minLength: 1, enum: [MonitorConfig]}
  metadata: {type: object}
  spec:
    type: object
    required: [monitorConfigItems]
    properties:
      monitorConfigItems:
        type: array
        items:
          type: object
          required: [prometheus]
          properties:
            name: {type: string}
            labelSelector: {type: object, additionalProperties: {type: string}}
            prometheus:
              type: object
              required: [exporterPort]
              properties:
                exporterPort: {x-kubernetes-int-or-string: true, minimum: 1, maximum: 65535}
                displayOptions: {type: object}

type: object
required: [apiVersion, kind, spec]
properties:
  apiVersion: {type: string, minLength: 1, enum: [osc.io/v1beta1]}
  kind: {type: string, minLength: 1, enum: [CustomServiceDefinition]}
  metadata: {type: object}
  spec:
    type: object
    required: [CRDRef, role]
    properties:
      CRDRef:
        type: object
        required: [metadata]
        properties:
          apiVersion: {type: string, minLength: 1, enum: [apiextensions.k8s.io/v1, apiextensions.k8s.io/v1beta1]}
          kind: {type: string, minLength: 1, enum: [CustomResourceDefinition]}
          metadata:
            type: object
            required: [name]
            properties:
              name: &text {type: string}
      displayName: *text
      description: *text
      role: {type: string, minLength: 1, enum: [serviceEntity, operation]}
      defaultConfiguration: *text
      capabilityRequirements:
        type: array
        maxItems: 16
        items:
          type: object
          required: [apiVersion, kind, defaultPath]
          properties:
            apiVersion: {type: string, minLength: 1, enum: [osc.io/v1]}
            kind: {type: string, minLength: 1, enum: [MonitorConfig, LogConfig]}
            defaultPath: *text
      serviceEntityDependencies:
        type: array
        maxItems: 16
        items:
          type: object
          required: [service, defaultPath]
          properties: {service: *text, apiVersion: *text, kind: *text, defaultPath: *text}
      # Their faults only warn, so they have a shape of their own.
      descriptors: {}
      versionDefinition:
        type: object
        required: [mode, path, tags]
        properties:
          description: *text
          mode: {type: string, minLength: 1, enum: [tag, url]}
          path: *text
          tags: {type: array, minItems: 1, maxItems: 1000}
      # The specification has no place for these two, which bundles need.
      samples: {type: array, items: *text}
      internal: {type: boolean}

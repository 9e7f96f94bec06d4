type: object
properties:
  install:
    type: object
    required: [deployments]
    properties:
      strategy: {type: string, enum: [deployment]}
      deployments:
        type: array
        minItems: 1
        items:
          type: object
          required: [name, spec]
          properties:
            name: &text {type: string}
            label: {type: object, additionalProperties: *text}
            spec:
              type: object
              required: [template]
              additionalProperties: true
              properties:
                selector: {type: object}
                template: {type: object}
      clusterPermissions: &permissions
        type: array
        items:
          type: object
          required: [serviceAccountName]
          properties:
            serviceAccountName: *text
            rules:
              type: array
              items:
                type: object
                required: [verbs]
                properties:
                  apiGroups: &texts {type: array, items: *text}
                  resources: *texts
                  resourceNames: *texts
                  nonResourceURLs: *texts
                  verbs: *texts
      # The specification has no place for the rest, which bundles need.
      permissions: *permissions
      installModes:
        type: array
        items:
          type: object
          required: [type]
          properties:
            type: {type: string, minLength: 1, enum: [OwnNamespace, SingleNamespace, MultiNamespace, AllNamespaces]}
            supported: {type: boolean}
      webhooks:
        type: array
        items:
          type: object
          required: [type, deploymentName]
          properties:
            type: {type: string, minLength: 1, enum: [ValidatingAdmissionWebhook, MutatingAdmissionWebhook, ConversionWebhook]}
            generateName: *text
            deploymentName: *text
            containerPort: {type: integer, minimum: 0, maximum: 65535}
            targetPort: {x-kubernetes-int-or-string: true}
            webhookPath: *text
            conversionCRDs: *texts
            admissionReviewVersions: *texts
            rules: {type: array, items: {type: object}}
            failurePolicy: *text
            matchPolicy: *text
            objectSelector: {type: object}
            reinvocationPolicy: *text
            sideEffects: *text
            timeoutSeconds: {type: integer}
      manifests:
        type: array
        items:
          type: object
          required: [apiVersion, kind, metadata]
          additionalProperties: true
          properties:
            apiVersion: *text
            kind: *text
            metadata: {type: object, required: [name], additionalProperties: true, properties: {name: *text}}
      requires:
        type: array
        items:
          type: object
          properties: {package: *text, versions: *text, apiVersion: *text, kind: *text}
      minKubeVersion: *text
      suggestedNamespace: *text
  upgrade:
    type: object
    properties:
      # A version such as 1.0 is a number to YAML, so versions are checked as they were written.
      replaces: {}
      skips: &versions {type: array, maxItems: 1000}
      olm:
        type: object
        properties:
          skips: *versions
          skipRange: *text
  operations:
    type: object
    properties:
      logpath: {}

# This has what v1beta1 allowed, and v1 refuses.
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata:
  name: relays.mail.example.com
spec:
  group: mail.example.com
  names: {kind: Relay, plural: relays}
  versions:
    - {name: v1beta1, served: true, storage: false}
    - {name: v1, served: true, storage: true}
  subresources:
    status: {}
  additionalPrinterColumns:
    - {name: Replicas, type: integer, JSONPath: .spec.replicas}
  conversion:
    strategy: Webhook
    webhookClientConfig:
      service: {namespace: mail, name: mail-operator}
  validation:
    openAPIV3Schema:
      properties:
        metadata:
          properties:
            labels: {type: object}
        spec:
          required: [replicas]
          anyOf: [{required: [port]}, {required: [ports]}]
          properties:
            replicas: {type: integer}
            port:
              anyOf: [{type: string}, {type: integer}]
            ports:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [protocol]
              items:
                properties:
                  protocol: {type: string}
            hosts: {type: array}
            limit:
              oneOf: [{type: boolean}, {type: number}]
            headers:
              additionalProperties: {type: string}
            anything: {description: Has no type.}
---
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata:
  name: relaybackups.backups.k8s.io
spec:
  group: backups.k8s.io
  names: {kind: RelayBackup, plural: relaybackups}
  version: v1

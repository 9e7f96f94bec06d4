# The platform operator offers a database, a way in from outside, and a network boundary.
apiVersion: core.oam.dev/v1alpha1
kind: WorkloadType
metadata:
  name: cassandra
spec:
  group: data.oam.dev
  version: v1
  names: {kind: Cassandra}
  settings:
    - {name: maxStalenessPrefix, type: int}
    - {name: defaultConsistencyLevel, type: string}
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata:
  name: Ingress
spec:
  type: core.oam.dev/v1beta1.Ingress
  appliesTo: [core.oam.dev/v1alpha1.Server]
  parameters:
    properties: |
      {
        "type": "object",
        "properties": {
          "host": {"type": "string", "description": "The name that visitors type."},
          "path": {"type": "string", "description": "The prefix that leads to the component."}
        }
      }
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationScope
metadata:
  name: network
spec:
  type: core.oam.dev/v1.NetworkScope
  allowComponentOverlap: false
  parameters:
    - {name: network-id, type: string, required: Y}
    - {name: subnet-ids, type: string, required: Y}
    - {name: internet-gateway-type, type: string, required: N}

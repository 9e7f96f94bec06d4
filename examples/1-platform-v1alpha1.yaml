# What a platform operator offers in v1alpha1: a trait, a scope type and a workload type.
# They only declare properties, which the server checks. Running them takes a controller of the platform's own.
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata:
  name: rate-limit
  annotations:
    description: Caps the requests that reach a server.
spec:
  appliesTo:
    - core.oam.dev/v1alpha1.Server
  properties: |
    {
      "$schema": "http://json-schema.org/draft-07/schema#",
      "type": "object",
      "required": ["perSecond"],
      "properties": {
        "perSecond": {"type": "integer", "minimum": 1, "description": "Requests let through each second."},
        "burst": {"type": "integer", "minimum": 0, "default": 0, "description": "Extra requests that may queue."}
      }
    }
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationScope
metadata:
  name: budget
  annotations:
    description: Bills its members to one cost centre.
spec:
  type: billing.example.com/v1.Budget
  allowComponentOverlap: false
  parameters:
    - name: costCentre
      description: The account that pays.
      type: string
      required: true
---
apiVersion: core.oam.dev/v1alpha1
kind: WorkloadType
metadata:
  name: cache
  annotations:
    description: An in-memory cache that the platform runs.
spec:
  group: data.example.com
  version: v1
  names:
    kind: Cache
    singular: cache
    plural: caches
  settings:
    - name: megabytes
      description: How much the cache holds.
      type: integer
      required: true

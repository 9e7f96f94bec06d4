apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata:
  name: throttle
  labels:
    tier: edge
  annotations:
    description: Caps the requests that reach a server. The rest wait.
spec:
  appliesTo:
    - core.oam.dev/v1alpha1.Server
    - data.example.com/v1.Cache
  properties: |
    {
      "type": "object",
      "required": ["perSecond"],
      "definitions": {
        "rule": {
          "type": "object",
          "properties": {
            "path": {"type": "string", "default": "/", "description": "The prefix that the rule covers."},
            "action": {"enum": ["queue", "reject"], "description": "What happens to the excess."}
          }
        }
      },
      "properties": {
        "perSecond": {"type": "integer", "minimum": 1, "description": "Requests let through each second."},
        "rules": {"type": "array", "description": "Exceptions.", "items": {"$ref": "#/definitions/rule"}}
      }
    }
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationScope
metadata:
  name: budget
spec:
  type: billing.example.com/v1.Budget
  allowComponentOverlap: false
  parameters:
    - {name: costCentre, type: string, required: true, description: The account that pays.}
    - {name: alertAt, type: number, default: 80, description: A percentage of the budget.}
---
apiVersion: core.oam.dev/v1alpha1
kind: WorkloadType
metadata:
  name: cache
spec:
  group: data.example.com
  version: v1
  names: {kind: Cache}
  settings:
    - {name: megabytes, type: integer, required: true, description: How much the cache holds.}
---
apiVersion: core.oam.dev/v1alpha2
kind: WorkloadDefinition
metadata:
  name: deployments.apps
spec:
  definitionRef:
    name: deployments.apps

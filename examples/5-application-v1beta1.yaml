# A KubeVela Application, and the three kinds that KubeVela has in v1alpha1. The controller runs them with --run-applications.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: gift-cards
spec:
  components:
    - name: issuer
      type: shop-service
      properties:
        image: example.com/bookshop/issuer:1.4
        memory: 512Mi
      traits:
        - type: copies
          properties:
            count: 3
  policies:
    - name: contact
      type: on-call
      properties:
        team: payments
---
apiVersion: core.oam.dev/v1alpha1
kind: Policy
metadata:
  name: night-contact
type: on-call
properties:
  team: night-shift
---
apiVersion: core.oam.dev/v1alpha1
kind: Workflow
metadata:
  name: opening
steps:
  - name: greet
    type: announce
    timeout: 30s
    properties:
      text: The shop is open.
---
apiVersion: core.oam.dev/v1alpha1
kind: WorkflowRun
metadata:
  name: monday-opening
spec:
  workflowRef: opening

apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: baskets
spec:
  workloadType: data.example.com/v1.Cache
  workloadSettings:
    - {name: megabytes, value: 64}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: shop
  labels:
    stage: live
spec:
  scopes:
    - name: retail
      type: billing.example.com/v1.Budget
      properties: {costCentre: eu}
  components:
    - componentName: baskets
      instanceName: east
      traits:
        - name: throttle
          properties: {perSecond: 200}
    - componentName: baskets
      instanceName: west
      traits:
        - name: throttle
          properties:
            - {name: perSecond, value: 50}

# What an application operator writes in v1alpha1. Its traits and the type of its scope are built in.
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: bookshop
  annotations:
    description: The bookshop, in production.
spec:
  variables:
    - name: greeting
      value: Books for every shelf
  scopes:
    - name: retail
      type: core.oam.dev/v1alpha1.Network
  components:
    - componentName: storefront
      instanceName: shop
      parameterValues:
        - name: greeting
          value: "[fromVariable(greeting)]"
      traits:
        - name: manual-scaler
          properties:
            replicaCount: 2
        - name: ingress
          properties:
            hostname: books.example.com
            servicePort: 8080
      applicationScopes:
        - retail
    - componentName: baskets
      instanceName: shop-baskets
      parameterValues:
        - name: megabytes
          value: 256
      applicationScopes:
        - retail

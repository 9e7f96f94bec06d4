# What a developer writes in v1alpha1. The server adds osType, protocol and the probe's timings.
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: storefront
  annotations:
    description: The bookshop's web pages.
spec:
  workloadType: core.oam.dev/v1alpha1.Server
  parameters:
    - name: greeting
      description: The line at the top of each page.
      type: string
      default: Welcome
  containers:
    - name: web
      image: example.com/bookshop/storefront:1.4
      resources:
        cpu:
          required: 0.5
        memory:
          required: 128Mi
      env:
        - name: GREETING
          fromParam: greeting
      ports:
        - name: http
          containerPort: 8080
      readinessProbe:
        httpGet:
          path: /ready
          port: 8080
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: baskets
  annotations:
    description: Holds shoppers' baskets.
spec:
  workloadType: core.oam.dev/v1alpha1.SingletonServer
  parameters:
    - name: megabytes
      description: How much the cache holds.
      type: integer
      default: 64
  containers:
    - name: cache
      image: example.com/bookshop/baskets:3.2
      env:
        - name: MEGABYTES
          fromParam: megabytes
      ports:
        - name: cache
          containerPort: 6379

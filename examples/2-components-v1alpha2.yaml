# What a developer writes in v1alpha2. The workload is stored exactly as written.
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata:
  name: reviews
  annotations:
    description: Stores and serves readers' reviews.
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers:
        - name: api
          image: example.com/bookshop/reviews:2.0
          ports:
            - name: http
              containerPort: 8080
  parameters:
    - name: image
      description: The release to run.
      fieldPaths:
        - spec.containers[0].image

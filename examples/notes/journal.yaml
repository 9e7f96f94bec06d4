# An application with its own database. Publish the package first:
#   oam-apiserver package publish examples/notes/package -n oam-system
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata:
  name: journal-db
spec:
  workload:
    apiVersion: packages.oam.dev/v1alpha1
    kind: ServiceInstance
    spec:
      package: notes
      version: 1.0.0
      values:
        connections: 50
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata:
  name: journal-web
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers:
        - name: web
          image: adminer:5
          env:
            - {name: ADMINER_DEFAULT_SERVER, value: ""}
            - {name: PGPASSWORD, fromSecret: {name: pending, key: password}}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata:
  name: journal
spec:
  components:
    - componentName: journal-db
      dataOutputs:
        - {name: address, fieldPath: status.connection.address}
        - {name: secret, fieldPath: status.connection.secretName}
    - componentName: journal-web
      dataInputs:
        - valueFrom: {dataOutputName: address}
          toFieldPaths: ["spec.containers[0].env[0].value"]
        - valueFrom: {dataOutputName: secret}
          toFieldPaths: ["spec.containers[0].env[1].fromSecret.name"]

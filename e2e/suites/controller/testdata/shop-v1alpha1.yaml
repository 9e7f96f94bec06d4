# A server behind an ingress and an autoscaler, and a database, on one network.
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: frontend}
spec:
  workloadType: core.oam.dev/v1.Server
  parameters: [{name: message, type: string, value: Hello}]
  containers:
    - name: web
      image: {name: "example.com/web:1"}
      env: [{name: MESSAGE, fromParam: message}]
      ports: [{name: http, value: 8080}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: backend}
spec:
  workloadType: data.example.com/v1.Cassandra
  parameters: [{name: staleness, type: int, value: 100000}]
  workloadSettings: [{name: maxStalenessPrefix, fromParam: staleness}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: my-vpc-network}
spec:
  scopes:
    - {name: network, type: core.oam.dev/v1alpha1.Network, properties: [{name: network-id, value: my-vpc}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: shop}
spec:
  variables: [{name: message, value: Welcome}, {name: domain, value: www.example.com}]
  components:
    - componentName: frontend
      instanceName: web
      parameterValues: [{name: message, value: "[fromVariable(message)]"}]
      traits:
        - {name: ingress, properties: [{name: hostname, value: "[fromVariable(domain)]"}]}
        - {name: auto-scaler, properties: {maximum: 5, cpu: 50}}
      applicationScopes: [my-vpc-network]
    - componentName: backend
      instanceName: database
      applicationScopes: [my-vpc-network]

apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: mail-operator.v1.1.0
  annotations:
    description: Relays mail
    categories: Messaging
    # The second sample is wrong on purpose.
    alm-examples: |
      [{"apiVersion": "mail.example.com/v1", "kind": "Relay", "spec": {"replicas": 1, "port": "smtp", "unlisted": true}},
       {"apiVersion": "mail.example.com/v1beta1", "kind": "Relay", "spec": {"port": 25}},
       {"apiVersion": "backups.k8s.io/v1", "kind": "RelayBackup", "spec": {"relay": "main"}}]
spec:
  version: 1.1.0
  replaces: mail-operator.v1.0.0
  installModes:
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - {name: relaybackups.backups.k8s.io, version: v1, kind: RelayBackup}
      - name: relays.mail.example.com
        version: v1
        kind: Relay
        specDescriptors:
          - {path: replicas, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:podCount"]}
  install:
    strategy: deployment
    spec:
      clusterPermissions:
        - serviceAccountName: mail-operator
          rules: [{apiGroups: [mail.example.com], resources: [relays], verbs: [get, list, watch]}]
      deployments:
        - name: mail-operator
          spec:
            selector:
              matchLabels: {app: mail-operator}
            template:
              metadata:
                labels: {app: mail-operator}
              spec:
                serviceAccountName: mail-operator
                containers: [{name: operator, image: "example.com/mail-operator:1.1.0"}]

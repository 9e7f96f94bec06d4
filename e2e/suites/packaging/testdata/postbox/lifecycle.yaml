install:
  strategy: deployment
  clusterPermissions:
    - serviceAccountName: manager
      rules: [{apiGroups: [postbox.example.com], resources: [boxes], verbs: [get, list, watch]}]
  permissions:
    - serviceAccountName: manager
      rules: [{apiGroups: [""], resources: [configmaps], verbs: [create]}]
  deployments:
    - name: manager
      spec:
        selector:
          matchLabels: {app: postbox}
        template:
          metadata:
            labels: {app: postbox}
          spec:
            serviceAccountName: manager
            containers: [{name: manager, image: "example.com/postbox:1"}]
  webhooks:
    - type: ValidatingAdmissionWebhook
      generateName: check.example.com
      deploymentName: manager
      targetPort: 9443
      webhookPath: /check
      rules: [{apiGroups: [postbox.example.com], apiVersions: [v1], operations: [UPDATE], resources: [boxes]}]

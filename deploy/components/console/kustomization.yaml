# The web console for a team. docs/console-server.md says how to reach it, and how to give it a certificate.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [console.yaml]

# The server without its storage, which one of the components must add.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../apiservice, certificates.yaml, server.yaml]
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: oam-system
        labels:
          pod-security.kubernetes.io/enforce: restricted
          pod-security.kubernetes.io/warn: restricted

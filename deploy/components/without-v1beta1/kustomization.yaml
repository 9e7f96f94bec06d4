# For a cluster that keeps KubeVela's CRDs, which this APIService would hide.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: APIService, name: v1beta1.core.oam.dev}
    patch: |
      $patch: delete
      apiVersion: apiregistration.k8s.io/v1
      kind: APIService
      metadata: {name: any}

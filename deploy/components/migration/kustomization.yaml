# Leaves out the APIServices that would hide a cluster's CRDs. `oam-apiserver migrate` makes them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: APIService, name: '.*\.core\.oam\.dev'}
    patch: |
      $patch: delete
      apiVersion: apiregistration.k8s.io/v1
      kind: APIService
      metadata: {name: any}

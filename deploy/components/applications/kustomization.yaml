# Makes the controller run KubeVela's Applications. It goes after the component `controller`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# An Application may have any kind in any namespace, if its writers could create that themselves.
components: [../controller-any-kind]
patches:
  - target: {kind: Deployment, name: oam-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --run-applications}

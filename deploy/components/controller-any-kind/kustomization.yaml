# Lets configurations have kinds that no platform namespace defines, if their writers could create those themselves.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [binding.yaml]

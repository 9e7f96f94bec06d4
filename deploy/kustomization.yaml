# Two replicas and an etcd of their own. docs/operations.md has the other choices.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
components: [components/bundled-etcd]

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components:
  - ../../components/bundled-etcd
  - ../../components/controller
  - ../../components/console

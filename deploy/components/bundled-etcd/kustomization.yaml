apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [etcd.yaml]
patches:
  - target: {kind: Deployment, name: oam-apiserver}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-servers=http://oam-etcd-0.oam-etcd.oam-system.svc:2379,http://oam-etcd-1.oam-etcd.oam-system.svc:2379,http://oam-etcd-2.oam-etcd.oam-system.svc:2379"}

# A three-member etcd with mutual TLS. See docs/etcd.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [etcd.yaml, issuer.yaml]
patches:
  - target: {kind: Deployment, name: oam-apiserver}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-servers=https://oam-etcd-0.oam-etcd.oam-system.svc:2379,https://oam-etcd-1.oam-etcd.oam-system.svc:2379,https://oam-etcd-2.oam-etcd.oam-system.svc:2379"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-cafile=/var/run/etcd/ca.crt"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-certfile=/var/run/etcd/tls.crt"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-keyfile=/var/run/etcd/tls.key"}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: oam-apiserver, namespace: oam-system}
      spec:
        template:
          spec:
            containers:
              - name: server
                volumeMounts:
                  - {name: etcd-client, mountPath: /var/run/etcd, readOnly: true}
            volumes:
              - name: etcd-client
                secret:
                  secretName: oam-etcd-client-tls
                  defaultMode: 0440
                  # Naming the keys makes a new pod wait for them, and a running pod keep its files if they go missing.
                  items:
                    - {key: ca.crt, path: ca.crt}
                    - {key: tls.crt, path: tls.crt}
                    - {key: tls.key, path: tls.key}

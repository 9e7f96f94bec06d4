# Needs two objects in oam-system: the ConfigMap oam-etcd with the key `servers`, and the Secret
# oam-etcd-client with ca.crt, tls.crt and tls.key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: oam-apiserver}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-servers=$(ETCD_SERVERS)"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-cafile=/var/run/etcd/ca.crt"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-certfile=/var/run/etcd/tls.crt"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--etcd-keyfile=/var/run/etcd/tls.key"}
      - op: add
        path: /spec/template/spec/containers/0/env
        value:
          - name: ETCD_SERVERS
            valueFrom:
              configMapKeyRef: {name: oam-etcd, key: servers}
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
                  - {name: etcd-client, mountPath: /var/run/etcd}
            volumes:
              - name: etcd-client
                secret: {secretName: oam-etcd-client}

# One replica and no etcd. The API is down whenever that pod is.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [claim.yaml]
patches:
  - target: {kind: Deployment, name: oam-apiserver}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--data-dir=/var/lib/oam"}
      - {op: replace, path: /spec/replicas, value: 1}
      # Only one process can open the store.
      - {op: replace, path: /spec/strategy, value: {type: Recreate}}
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
                  - {name: data, mountPath: /var/lib/oam}
            volumes:
              - name: data
                persistentVolumeClaim: {claimName: oam-apiserver}

# cert-manager issues the serving certificate and sets caBundle, so the server loses the rights to do so.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [../../../certs]
patches:
  - target: {kind: Deployment, name: oam-apiserver}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--tls-cert-file=/var/run/serving/tls.crt"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--tls-private-key-file=/var/run/serving/tls.key"}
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
                  - {name: serving, mountPath: /var/run/serving}
            volumes:
              - name: serving
                secret: {secretName: oam-apiserver-tls}
  - target: {kind: APIService}
    patch: |
      apiVersion: apiregistration.k8s.io/v1
      kind: APIService
      metadata:
        name: any
        annotations:
          cert-manager.io/inject-ca-from: oam-system/oam-apiserver
  - target: {labelSelector: app.kubernetes.io/component=own-certificates}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: any}

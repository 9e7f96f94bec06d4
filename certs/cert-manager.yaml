# A private CA, and from it the Secret oam-system/oam-apiserver-tls. With a CA
# in between, renewing the serving certificate leaves caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: oam-apiserver-self-signed
  namespace: oam-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: oam-apiserver-ca
  namespace: oam-system
spec:
  isCA: true
  commonName: oam-apiserver-ca
  secretName: oam-apiserver-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # Certificates signed before the CA is renewed must still verify after.
    rotationPolicy: Never
  issuerRef:
    name: oam-apiserver-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: oam-apiserver-ca
  namespace: oam-system
spec:
  ca:
    secretName: oam-apiserver-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: oam-apiserver
  namespace: oam-system
spec:
  secretName: oam-apiserver-tls
  dnsNames:
    - oam-apiserver.oam-system.svc
    - oam-apiserver.oam-system.svc.cluster.local
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
  issuerRef:
    name: oam-apiserver-ca

#!/bin/sh
# Usage: certs/generate.sh DIR
#
# Writes a serving certificate (tls.crt, tls.key) and its CA (ca.crt, ca.key)
# to DIR. A CA already in DIR is kept, so renewing needs no new caBundle.
set -eu

if [ $# -ne 1 ]; then
  echo "Usage: $0 DIR" >&2
  exit 2
fi

# The aggregator verifies this name, whatever address the Service leads to.
name=oam-apiserver.oam-system.svc

umask 077
mkdir -p "$1"
cd "$1"
trap 'rm -f openssl.cnf tls.csr' EXIT

# A configuration of our own, so that the system's adds no extensions.
cat >openssl.cnf <<CONFIG
[req]
distinguished_name = subject
[subject]
[authority]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[serving]
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth
authorityKeyIdentifier = keyid
subjectAltName = DNS:$name, DNS:$name.cluster.local
CONFIG

new_key() {
  openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 \
    -pkeyopt ec_param_enc:named_curve -out "$1"
}

if [ ! -f ca.crt ]; then
  new_key ca.key
  openssl req -config openssl.cnf -x509 -new -sha256 -key ca.key -days 3650 \
    -subj /CN=oam-apiserver-ca -extensions authority -out ca.crt
fi

new_key tls.key
openssl req -config openssl.cnf -new -key tls.key -subj "/CN=$name" -out tls.csr
openssl x509 -req -sha256 -in tls.csr -CA ca.crt -CAkey ca.key -days 365 \
  -set_serial "0x$(openssl rand -hex 16)" -extfile openssl.cnf -extensions serving -out tls.crt

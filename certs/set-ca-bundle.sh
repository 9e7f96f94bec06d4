#!/bin/sh
# Usage: certs/set-ca-bundle.sh CA_FILE
#
# Makes the cluster of the current kubectl context trust CA_FILE for the
# APIServices in apiservice/.
set -eu

if [ $# -ne 1 ] || [ ! -s "$1" ]; then
  echo "Usage: $0 CA_FILE" >&2
  exit 2
fi

bundle=$(base64 <"$1" | tr -d '\n')
kubectl patch --filename "$(dirname "$0")/../apiservice/apiservices.yaml" \
  --type merge --patch "{\"spec\":{\"caBundle\":\"$bundle\"}}"

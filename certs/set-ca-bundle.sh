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
# By label, since the one for v1beta1 may be left out, or belong to KubeVela's CRDs.
names=$(kubectl get apiservices --selector app.kubernetes.io/name=oam-apiserver --output name)
if [ -z "$names" ]; then
  echo "The APIServices are missing: run kubectl apply -f apiservice/ first." >&2
  exit 1
fi
# shellcheck disable=SC2086 # One argument for each name.
kubectl patch $names --type merge --patch "{\"spec\":{\"caBundle\":\"$bundle\"}}"

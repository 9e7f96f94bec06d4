// As an init container that restarts, a sidecar starts before the others and does not keep a Job from finishing.
_added: restartPolicy: "Always"

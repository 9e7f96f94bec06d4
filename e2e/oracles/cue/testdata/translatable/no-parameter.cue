output: {apiVersion: "v1", kind: "ConfigMap"}

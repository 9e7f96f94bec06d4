# What `make corpus` must find when the controller runs the valid Applications of the public manifests.
# Each that does not reach `running` needs a reason here. The reasons are model-labelled.
running: 25
reasons:
  - reason: It needs a kind that an add-on installs, or that Kubernetes has removed.
    matches: the cluster serves no (CloneSet in apps.kruise.io|Ingress in networking.k8s.io/v1beta1)
  - reason: It deploys to a namespace that its reader is told to create first.
    matches: envbinding__.* namespaces "test" not found
  - reason: It fetches a chart, and no host is allowed.
    matches: helmchart-valuesfrom__.* is not allowed
  - reason: Its webhook has a placeholder for a URL.
    matches: inti-secret-with-http__.* the URL is not a valid one
  - reason: It takes its properties from a ConfigMap that is not there, so they are null.
    matches: read-object__.* string and null

# The format asks for a CRD. A chart's is never installed, and its values have their schema in raw/.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notes.helm.osc.huawei.com
spec:
  group: helm.osc.huawei.com
  scope: Namespaced
  names: {kind: Notes, plural: notes}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}

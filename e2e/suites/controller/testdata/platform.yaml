# Kinds that the platform offers, and the controller's rights to them.
apiVersion: v1
kind: List
items:
  - &crd
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: cassandras.data.example.com}
    spec:
      group: data.example.com
      scope: Namespaced
      names: {kind: Cassandra, plural: cassandras}
      versions: &versions
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          schema:
            openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - <<: *crd
    metadata: {name: routes.data.example.com}
    spec: {group: data.example.com, scope: Namespaced, names: {kind: Route, plural: routes}, versions: *versions}
  - <<: *crd
    metadata: {name: backups.data.example.com}
    spec: {group: data.example.com, scope: Namespaced, names: {kind: Backup, plural: backups}, versions: *versions}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: data
      labels: {rbac.oam.dev/aggregate-to-controller: "true"}
    rules:
      - {apiGroups: [data.example.com], resources: ["*"], verbs: ["*"]}
  - apiVersion: core.oam.dev/v1alpha1
    kind: WorkloadType
    metadata: {name: cassandra, namespace: oam-system}
    spec: {group: data.example.com, version: v1, names: {kind: Cassandra}}
  - apiVersion: core.oam.dev/v1alpha1
    kind: Trait
    metadata: {name: firewall, namespace: oam-system}
    spec: {}
  - apiVersion: core.oam.dev/v1alpha2
    kind: WorkloadDefinition
    metadata: {name: deployments.apps, namespace: oam-system}
    spec: {definitionRef: {name: deployments.apps}}
  - apiVersion: core.oam.dev/v1alpha2
    kind: TraitDefinition
    metadata: {name: routes.data.example.com, namespace: oam-system}
    spec: {definitionRef: {name: routes.data.example.com}, workloadRefPath: spec.target}
  - apiVersion: core.oam.dev/v1alpha2
    kind: ScopeDefinition
    metadata: {name: backups.data.example.com, namespace: oam-system}
    spec: {definitionRef: {name: backups.data.example.com}, allowComponentOverlap: true, workloadRefsPath: spec.members}

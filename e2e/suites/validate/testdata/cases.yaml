# A name tells the verdict: good and audited are accepted, and bad is refused. Strict field validation refuses stray, and all
# but Ignore refuse misspelt.
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: good-variables, namespace: shop}
spec:
  variables: [{name: rate, value: 5}]
  components:
    - {componentName: web, instanceName: a, traits: [{name: throttle, properties: {rate: '[fromVariable(rate)]'}}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {generateName: good-generated-, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: good-exported, namespace: shop, uid: 1-2, generation: 7, creationTimestamp: '2020-01-01T00:00:00Z'}
status: {}
spec:
  components:
    - {componentName: web, instanceName: a}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: good-bare-finalizer, namespace: shop, finalizers: [hold]}
spec:
  components:
    - {componentName: web, instanceName: a}
---
apiVersion: core.oam.dev/v1alpha2
kind: HealthScope
metadata:
  name: good-owner-twice
  namespace: lenient
  ownerReferences: [&owner {apiVersion: v1, kind: ConfigMap, name: a, uid: a}, *owner]
spec: {}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: good-mixed, namespace: shop}
spec:
  components:
    - componentName: api
      parameterValues: [{name: image, value: api}]
      scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: health}}]
    - {componentName: web, traits: [{trait: {name: throttle, properties: {rate: 1}}}]}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: good-missing-component, namespace: shop}
spec:
  components:
    - componentName: wbe
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: good-lenient, namespace: lenient}
spec:
  components:
    - {componentName: web, instanceName: a, traits: [{name: ingres}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: good-mislabelled, namespace: mislabelled}
spec:
  components:
    - {componentName: web, instanceName: a}
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: good-foreign-workload, namespace: lenient}
spec:
  workload: {apiVersion: apps/v1, kind: Deployment, spec: {replcas: 1}}
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: good-trailing-comma, namespace: mislabelled}
spec:
  properties: '{"type": "object",}'
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-strict, namespace: strict}
spec:
  components:
    - {componentName: web, instanceName: a}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-trait, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, traits: [{name: ingres}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-near-variable, namespace: shop}
spec:
  variables: [{name: a, value: b}]
  components:
    - {componentName: web, instanceName: a, parameterValues: [{name: greeting, value: '[fromVaraible(a)]'}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-variable, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, parameterValues: [{name: greeting, value: '[fromVariable(a)]'}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-parameter-type, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, parameterValues: [{name: port, value: many}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-property, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, traits: [{name: throttle, properties: [{name: rate, value: 0}]}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-missing-property, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, traits: [{name: throttle}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-scope-type, namespace: shop}
spec:
  scopes: [{name: s, type: core.oam.dev/v1alpha1.Netwrok}]
  components:
    - {componentName: web, instanceName: a}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-all-at-once, namespace: shop}
spec:
  variables: [{value: 1}]
  components:
    - {componentName: web, instanceName: a, traits: [{name: ingres}], parameterValues: [{name: prot, value: 1}], colour: red}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: bad-conversion-note, namespace: shop, annotations: {core.oam.dev/v1alpha2-fields: '{'}}
spec:
  components:
    - {componentName: web, instanceName: a}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: bad-applies-to, namespace: shop}
spec:
  components:
    - {componentName: mailer, traits: [{trait: {name: throttle, properties: {rate: 1}}}]}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: bad-required-parameter, namespace: shop}
spec:
  components:
    - componentName: api
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: bad-cycle, namespace: shop}
spec:
  components:
    - {componentName: web, dependencies: [mailer]}
    - {componentName: mailer, dependencies: [web]}
---
apiVersion: core.oam.dev/v1alpha2
kind: ApplicationConfiguration
metadata: {name: bad-embedded-trait, namespace: shop}
spec:
  components:
    - componentName: api
      parameterValues: [{name: image, value: api}]
      traits: [{trait: {apiVersion: core.oam.dev/v1alpha2, kind: ManualScalerTrait, spec: {replicaCount: x}}}]
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata: {name: bad-workload-type, namespace: strict}
spec:
  workloadType: core.oam.dev/v1alpha1.Srever
  containers: [{name: a, image: a}]
---
apiVersion: core.oam.dev/v1alpha1
kind: Trait
metadata: {name: bad-schema, namespace: mislabelled}
spec:
  properties: '{"type": "thing"}'
---
apiVersion: core.oam.dev/v1alpha2
kind: ContainerizedWorkload
metadata: {name: bad-no-spec, namespace: shop}
---
apiVersion: core.oam.dev/v1alpha2
kind: ManualScalerTrait
metadata: {name: bad-Name, namespace: shop}
spec:
  replicaCount: -1
---
apiVersion: core.oam.dev/v1alpha2
kind: HealthScope
metadata: {name: bad-label, namespace: lenient, labels: {a.b/c: 'not valid'}}
spec:
  probe-interval: 1
---
apiVersion: core.oam.dev/v1alpha2
kind: HealthScope
metadata: {name: bad-label-type, namespace: lenient, labels: {version: 1}}
spec:
  probe-interval: 1
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: misspelt-parameter, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, parameterValues: [{name: greting, value: a}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: misspelt-property, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, traits: [{name: throttle, properties: {rate: 1, rat: 2}}]}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: stray-fields, namespace: shop, lables: {a: b}}
spec:
  components:
    - {componentName: web, instanceName: a, colour: red}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata: {name: stray-repeated, namespace: shop}
spec:
  components:
    - {componentName: web, instanceName: a, instanceName: b}
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata: {name: audited-embedded, namespace: lenient}
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec: {containers: [{name: a, image: a, prots: []}]}

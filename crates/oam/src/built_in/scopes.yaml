- apiVersion: core.oam.dev/v1alpha1
  kind: ApplicationScope
  metadata:
    name: network
    annotations:
      description: Puts its members on one network.
  spec:
    type: core.oam.dev/v1alpha1.Network
    allowComponentOverlap: false
    parameters:
      - {name: network-id, type: string, description: "What the infrastructure calls the network, such as the ID of a VPC."}
      - {name: subnet-id, type: string, description: The one subnet of that network to use.}
      - {name: subnet-ids, type: string, description: "Several subnets to use, separated by commas."}
      - {name: internet-gateway-type, type: string, description: "How members reach the internet: public, nat, or empty for not at all."}

- apiVersion: core.oam.dev/v1alpha1
  kind: ApplicationScope
  metadata:
    name: health
    annotations:
      description: Sums up the health of its members.
  spec:
    type: core.oam.dev/v1alpha1.Health
    allowComponentOverlap: true
    parameters:
      - {name: probe-method, type: string, description: "How a member is asked about its health, such as httpGet."}
      - {name: probe-endpoint, type: string, description: "What the probe reads, such as /healthz."}
      - {name: probe-timeout, type: integer, description: The seconds after which a probe without an answer has failed.}
      - {name: probe-interval, type: integer, description: The seconds from one probe to the next.}
      - {name: failure-rate-threshold, type: number, description: The share of failed probes above which a member has failed.}
      - {name: healthy-rate-threshold, type: number, description: The share of passed probes above which a member is healthy.}
      - {name: healthThresholdPercentage, type: number, description: The percentage of members that must be healthy for the scope to be.}
      - {name: health-threshold-percentage, type: number, description: Another spelling of healthThresholdPercentage.}
      - {name: requiredHealthyComponents, type: string, description: "The instances that must be healthy for the scope to be, separated by commas."}
      - {name: required-healthy-components, type: "[]string", description: The same as a list.}

- apiVersion: core.oam.dev/v1alpha1
  kind: ApplicationScope
  metadata:
    name: resource-quota
    annotations:
      description: Bounds what its members may ask for together.
  spec:
    type: resources.oam.dev/v1.ResourceQuotaScope
    allowComponentOverlap: false
    parameters:
      - {name: CPU, type: number, required: true, description: The cores that all members may ask for in sum.}
      - {name: Memory, type: number, required: true, description: The MiB of memory that all members may ask for in sum.}

- apiVersion: core.oam.dev/v1alpha2
  kind: ScopeDefinition
  metadata:
    name: healthscopes.core.oam.dev
    annotations:
      description: Sums up the health of the instances that refer to a HealthScope.
  spec:
    definitionRef: {name: healthscopes.core.oam.dev}
    allowComponentOverlap: true
    workloadRefsPath: spec.workloadRefs

# Stored resources, which between them use every field.
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata: {name: gear}
spec:
  hosts: [a, gone]
  nodeSelector:
    matchLabels: {rack: r2}
    matchExpressions: [{key: power, operator: In, values: [mains, battery]}]
  availabilityZone: east
  metadata: {ssd: "true", pods_weight_multiplier: "6"}
  nodeLabels: {tier: gold}
  taints: [{key: gear, value: costly, effect: PreferNoSchedule}]
  isolated: false
  inventory:
    capabilities: {cpu_info: {vendor: Intel}}
    traits: [CUSTOM_GOLD]
    numa:
      - {cpus: 2, memory: 4Gi, dedicatedCpus: 0, hugepages: {}}
      - {cpus: 8, memory: 16Gi, dedicatedCpus: 4, hugepages: {2Mi: 4096}}
    localDisks: [1Ti, 100Gi, 1Ti]
    vgpus: [{type: small, count: 2}, {type: large, count: 2}]
status:
  observedGeneration: 1
  hostCount: 2
  missingHosts: [gone]
  conditions:
    - {type: Ready, status: "True", reason: Applied, message: done, lastTransitionTime: "2026-01-01T00:00:00Z", observedGeneration: 1}
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata: {name: bank}
spec:
  hosts: [vault]
  dedicated: {namespaces: [bank], confine: true}
  isolated: false
status:
  violations: [{reason: DedicatedHostIntruder, message: intrudes, pod: default/intruder, node: vault}]
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata: {name: lab}
spec: {hosts: [lab], isolated: true}
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata: {name: db, namespace: default}
spec:
  policy: anti-affinity
  topologyKey: rack
  maxPerDomain: 2
  podSelector:
    matchLabels: {app: db}
    matchExpressions: [{key: role, operator: NotIn, values: [backup]}]
  initialSize: 2
  matchLabelKeys: [revision]
  memberKey: vm
status:
  observedGeneration: 1
  members: 2
  placed: 2
  domains: 1
  started: true
  violations: [{reason: TooManyInDomain, message: too many, domain: r1, pods: [db-0, db-1]}]
  conditions:
    - {type: Satisfied, status: "False", reason: TooManyInDomain, message: too many, lastTransitionTime: "2026-01-01T00:00:00Z", observedGeneration: 1}
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata: {name: ring, namespace: default}
spec: {policy: anti-affinity, topologyKey: kubernetes.io/hostname, initialSize: 3}
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata: {name: gold}
spec: {vcpus: 1, ram: 1Gi, disk: 2Gi, extraSpecs: {"trait:CUSTOM_GOLD": required}}
---
apiVersion: stowage.dev/v1alpha1
kind: ImageProfile
metadata: {name: arm}
spec: {images: ["arm:*"], properties: {hw_architecture: aarch64}}

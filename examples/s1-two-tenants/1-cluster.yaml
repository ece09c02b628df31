# Two tenants, each with a dedicated host and a quota, in namespaces that require Stowage.
# Result: two of bank's three pods run on vault01, and three of shop's four on store01. The quotas stop the others.
---
apiVersion: v1
kind: Node
metadata:
  name: vault01
  labels: {kubernetes.io/hostname: vault01}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: store01
  labels: {kubernetes.io/hostname: store01}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Namespace
metadata:
  name: bank
  labels: {stowage.dev/scheduling: required}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {stowage.dev/scheduling: required}
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata: {name: bank}
spec:
  hosts: [vault01]
  dedicated: {namespaces: [bank]}
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata: {name: shop}
spec:
  hosts: [store01]
  dedicated: {namespaces: [shop]}
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata: {name: bank.large}
spec:
  vcpus: 4
  ram: 8Gi
  namespaces: [bank]
---
apiVersion: stowage.dev/v1alpha1
kind: PlacementQuota
metadata: {name: compute, namespace: bank}
spec:
  hard: {vcpus: 8}
---
apiVersion: stowage.dev/v1alpha1
kind: PlacementQuota
metadata: {name: compute, namespace: shop}
spec:
  hard: {instances: 3}

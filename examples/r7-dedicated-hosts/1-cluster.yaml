# A tenant's dedicated host, which another tenant names.
# Result: the other tenant is refused; its intruder by `nodeName` shows in the aggregate's status and in
# `stowage audit`.
---
apiVersion: v1
kind: Node
metadata:
  name: vault01
  labels: {kubernetes.io/hostname: vault01}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: shared01
  labels: {kubernetes.io/hostname: shared01}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Namespace
metadata:
  name: bank
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata:
  name: bank
spec:
  hosts: [vault01]
  dedicated: {namespaces: [bank]}

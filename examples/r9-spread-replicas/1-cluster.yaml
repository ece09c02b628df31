# Ten replicas with no requests and no rules, on five unequal hosts.
# Result: two on each.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "4", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute03
  labels: {kubernetes.io/hostname: compute03}
status:
  allocatable: {cpu: "4", memory: 48Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute04
  labels: {kubernetes.io/hostname: compute04}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute05
  labels: {kubernetes.io/hostname: compute05}
status:
  allocatable: {cpu: "4", memory: 80Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]

# A migration target shares its source's `memberKey`; three members fill three racks.
# Result: the target runs on rack-b-2, in its source's rack.
---
apiVersion: v1
kind: Node
metadata:
  name: rack-a-1
  labels: {kubernetes.io/hostname: rack-a-1, rack: a}
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-a-2
  labels: {kubernetes.io/hostname: rack-a-2, rack: a}
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-b-1
  labels: {kubernetes.io/hostname: rack-b-1, rack: b}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-b-2
  labels: {kubernetes.io/hostname: rack-b-2, rack: b}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-c-1
  labels: {kubernetes.io/hostname: rack-c-1, rack: c}
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-c-2
  labels: {kubernetes.io/hostname: rack-c-2, rack: c}
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: vms
spec:
  policy: anti-affinity
  topologyKey: rack
  memberKey: example.com/vm
---
apiVersion: v1
kind: Pod
metadata:
  name: vm-a
  labels: {stowage.dev/server-group: vms, example.com/vm: a}
spec:
  nodeName: rack-a-1
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: vm-b
  labels: {stowage.dev/server-group: vms, example.com/vm: b}
spec:
  nodeName: rack-b-1
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: vm-c
  labels: {stowage.dev/server-group: vms, example.com/vm: c}
spec:
  nodeName: rack-c-1
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10

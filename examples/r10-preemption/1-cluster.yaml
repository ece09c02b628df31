# A high-priority pod needs room, and its group forbids the host with the cheapest victim.
# Result: `cheap` stays on compute01; `dear` is evicted, and `db-2` runs on compute02.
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
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: low
value: 10
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: medium
value: 100
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
value: 1000
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: db
spec:
  policy: anti-affinity
---
apiVersion: v1
kind: Pod
metadata:
  name: db-1
  labels: {stowage.dev/server-group: db}
spec:
  nodeName: compute01
  priorityClassName: high
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "1"}
---
apiVersion: v1
kind: Pod
metadata:
  name: cheap
spec:
  nodeName: compute01
  priorityClassName: low
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "3"}
---
apiVersion: v1
kind: Pod
metadata:
  name: dear
spec:
  nodeName: compute02
  priorityClassName: medium
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "4"}

# A migration's target pod, as virt-controller shapes it.
apiVersion: v1
kind: Pod
metadata:
  name: virt-launcher-dns-1-target
  labels:
    kubevirt.io: virt-launcher
    kubevirt.io/created-by: 00000000-0000-4000-8000-000000000001
    kubevirt.io/migrationJobUID: 00000000-0000-4000-8000-000000000009
    stowage.dev/server-group: dns
spec:
  schedulerName: stowage
  nodeSelector: {kubevirt.io/schedulable: "true"}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {kubevirt.io/created-by: 00000000-0000-4000-8000-000000000001}
  containers:
    - name: compute
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: 200m, memory: 4Gi}
        limits: {devices.kubevirt.io/kvm: "1"}

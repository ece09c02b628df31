apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "stowage.metadata" (list . "operator" "stowage-operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stowage.clusterMetadata" (list . "operator" "stowage-operator") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [list, watch]
  - apiGroups: [stowage.dev]
    resources: [flavors, imageprofiles]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  - apiGroups: [stowage.dev]
    resources: [servergroups, hostaggregates, placementquotas]
    verbs: [get, list, watch]
  - apiGroups: [stowage.dev]
    resources: [servergroups/status, hostaggregates/status, placementquotas/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
{{ include "stowage.clusterRoleBinding" (list . "operator" "stowage-operator" "stowage-operator") }}
---
{{ include "stowage.leaseAccess" (list . "operator" (print .Release.Namespace "/stowage-operator") true) }}

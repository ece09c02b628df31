apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stowage.clusterMetadata" (list . "rbac" "stowage-view") | nindent 2 }}
    {{- if .Values.rbac.aggregateToDefaultRoles }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [stowage.dev]
    resources: [servergroups, placementquotas]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stowage.clusterMetadata" (list . "rbac" "stowage-edit") | nindent 2 }}
    {{- if .Values.rbac.aggregateToDefaultRoles }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [stowage.dev]
    resources: [servergroups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]

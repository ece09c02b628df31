{{- $layout := include "stowage.layout" . }}
{{- if eq $layout "optIn" }}
# Two extenders would each keep their own reservations. Unlike a Deployment, a StatefulSet never starts a
# replacement while the old pod may still run. Its pod does not opt in, so it is scheduled while it is down.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "stowage.metadata" (list . "extender" "stowage-extender") | nindent 2 }}
spec:
  replicas: 1
  serviceName: stowage-metrics
  # With the default policy, an upgrade cannot replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "stowage.selector" (list . "extender") | nindent 6 }}
  template:
    {{- include "stowage.pod" (list . "extender" "") | nindent 4 }}
      {{- include "stowage.attachedExtender" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "stowage.metadata" (list . "extender" "stowage-extender") | nindent 2 }}
spec:
  {{- with .Values.attach.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "stowage.selector" (list . "extender") | nindent 4 }}
  ports:
    - {name: verbs, port: {{ .Values.extender.port }}, targetPort: verbs}
{{- end }}

{{- if eq $layout "all" }}
{{- if not .Values.attach.nodes }}
{{- fail "attach.pods=all needs attach.nodes: the name of every node that runs kube-scheduler" }}
{{- end }}
{{- range $node := .Values.attach.nodes }}
---
# Like a static pod it needs no scheduler, but it can have a service account and be upgraded by Helm.
# On the host's network it shares kube-scheduler's loopback and host name, by which it knows the Lease's holder.
{{ include "stowage.deployment" (list $ "extender" $node 1) }}
  template:
    {{- include "stowage.pod" (list $ "extender" $node) | nindent 4 }}
      hostNetwork: true
      {{- include "stowage.attachedExtender" $ | nindent 6 }}
{{- end }}
{{- end }}

{{- if .Values.priorityClass.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "stowage.clusterMetadata" (list . "priority" (required "priorityClass.create needs priorityClass.name" .Values.priorityClass.name)) | nindent 2 }}
value: 1000000000
description: Stowage's own pods. Other pods wait while they do not run.
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stowage.metadata" (list . "config" "stowage-config") | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}

{{- if eq .Values.mode "scheduler" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stowage.metadata" (list . "scheduler" "stowage-scheduler") | nindent 2 }}
data:
  scheduler.yaml: |
    {{- include "stowage.schedulerConfig" . | nindent 4 }}
---
{{ include "stowage.deployment" (list . "scheduler" "" .Values.scheduler.replicas) }}
  template:
    {{- include "stowage.pod" (list . "scheduler" "") | nindent 4 }}
      containers:
        - name: kube-scheduler
          {{- /* A vendor adds a suffix, and Argo CD and `helm template` may leave out the patch number. */}}
          {{- $version := regexFind "[0-9]+(\\.[0-9]+){1,2}" .Capabilities.KubeVersion.Version | semver }}
          {{- include "stowage.image" (list .Values.scheduler.image (print "v" $version)) | nindent 10 }}
          command: [kube-scheduler]
          args:
            - --config=/etc/stowage/scheduler/scheduler.yaml
            - {{ print "--bind-address=" (include "stowage.anyAddress" . | trimAll "[]") | quote }}
            - --secure-port=10259
            # Tokens are still reviewed. Only client certificates would need a role in kube-system.
            - --authentication-skip-lookup=true
            - --logging-format={{ .Values.log.format }}
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 10259}
          {{- include "stowage.containerSecurity" . | nindent 10 }}
          # These two ask the extender: a scheduler whose extender cannot serve must stop, and so free the Lease.
          startupProbe:
            httpGet: {path: /readyz, port: {{ .Values.extender.healthPort }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /readyz, port: {{ .Values.extender.healthPort }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
          # Unlike /healthz, this fails until the scheduler's caches are filled. A standby fills them too.
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.scheduler.resources | nindent 12 }}
          volumeMounts:
            - {name: scheduler-config, mountPath: /etc/stowage/scheduler, readOnly: true}
        {{- include "stowage.extenderContainer" . | nindent 8 }}
      volumes:
        - name: config
          configMap: {name: stowage-config}
        - name: scheduler-config
          configMap: {name: stowage-scheduler}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "stowage.metadata" (list . "scheduler" "stowage-scheduler") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "stowage.selector" (list . "scheduler") | nindent 6 }}
{{- end }}
{{- end }}

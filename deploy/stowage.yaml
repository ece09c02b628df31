# Written by `make manifests`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: stowage-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-edit
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: rbac
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
- apiGroups:
  - stowage.dev
  resources:
  - servergroups
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-extender
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ''
  resources:
  - pods/binding
  verbs:
  - create
- apiGroups:
  - ''
  resources:
  - nodes
  - namespaces
  - persistentvolumeclaims
  - persistentvolumes
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  - csinodes
  - csidrivers
  verbs:
  - list
  - watch
- apiGroups:
  - stowage.dev
  resources:
  - servergroups
  - hostaggregates
  - flavors
  - imageprofiles
  - placementquotas
  verbs:
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
- apiGroups:
  - topology.node.k8s.io
  resources:
  - noderesourcetopologies
  verbs:
  - list
  - watch
- apiGroups:
  - stowage.dev
  resources:
  - claims
  verbs:
  - write
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-operator
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - stowage.dev
  resources:
  - servergroups
  - hostaggregates
  - placementquotas
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - stowage.dev
  resources:
  - servergroups/status
  - hostaggregates/status
  - placementquotas/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-view
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: rbac
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
- apiGroups:
  - stowage.dev
  resources:
  - servergroups
  - placementquotas
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-extender
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stowage-extender
subjects:
- kind: ServiceAccount
  name: stowage-scheduler
  namespace: stowage-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-kube-scheduler
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:kube-scheduler
subjects:
- kind: ServiceAccount
  name: stowage-scheduler
  namespace: stowage-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-operator
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stowage-operator
subjects:
- kind: ServiceAccount
  name: stowage-operator
  namespace: stowage-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-volume-scheduler
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:volume-scheduler
subjects:
- kind: ServiceAccount
  name: stowage-scheduler
  namespace: stowage-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: stowage-system
  name: stowage-config
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: config
    app.kubernetes.io/version: 0.1.0
data:
  config.yaml: |
    {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: stowage-system
  name: stowage-scheduler
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
data:
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection:
      qps: 5000
      burst: 5000
    leaderElection:
      leaderElect: true
      resourceNamespace: "stowage-system"
      resourceName: stowage-scheduler
    percentageOfNodesToScore: 100
    profiles:
      - schedulerName: "stowage"
        plugins:
          preScore:
            disabled:
              - name: NodeAffinity
              - name: InterPodAffinity
          score:
            disabled:
              - name: NodeAffinity
              - name: InterPodAffinity
        pluginConfig:
          - name: PodTopologySpread
            args:
              defaultingType: List
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        preemptVerb: preempt
        bindVerb: bind
        weight: 100
        nodeCacheCapable: true
        ignorable: false
        httpTimeout: 30s
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: stowage-system
  name: stowage-scheduler
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: stowage
      app.kubernetes.io/component: scheduler
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: stowage
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: priority
    app.kubernetes.io/version: 0.1.0
value: 1000000000
description: Stowage's own pods. Other pods wait while they do not run.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stowage-system
  name: stowage-operator-lease
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - stowage-operator
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stowage-system
  name: stowage-scheduler-lease
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - stowage-scheduler
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: stowage-system
  name: stowage-operator-lease
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stowage-operator-lease
subjects:
- kind: ServiceAccount
  name: stowage-operator
  namespace: stowage-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: stowage-system
  name: stowage-scheduler-lease
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stowage-scheduler-lease
subjects:
- kind: ServiceAccount
  name: stowage-scheduler
  namespace: stowage-system
---
apiVersion: v1
kind: Service
metadata:
  namespace: stowage-system
  name: stowage-metrics
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: metrics
    app.kubernetes.io/version: 0.1.0
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: stowage
  ports:
  - name: metrics
    port: 8081
    targetPort: health
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: stowage-system
  name: stowage-operator
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: stowage-system
  name: stowage-scheduler
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stowage-claim
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pods
      - pods/status
      - pods/binding
      - bindings
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - replicationcontrollers
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      - replicasets
      - statefulsets
      - daemonsets
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      - cronjobs
  variables:
  - name: pod
    expression: |-
      request.kind.kind in ['Pod', 'Binding'] ? dyn(object) :
      request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template :
      dyn(object).spec.template
  - name: oldPod
    expression: |-
      request.kind.kind in ['Pod', 'Binding'] ? dyn(oldObject) :
      request.kind.kind == 'CronJob' ? dyn(oldObject).spec.jobTemplate.spec.template :
      dyn(oldObject).spec.template
  - name: claim
    expression: variables.pod.?metadata.?annotations[?'stowage.dev/claim']
  - name: oldClaim
    expression: 'oldObject == null ? optional.none() : variables.oldPod.?metadata.?annotations[?''stowage.dev/claim'']'
  validations:
  - expression: |-
      variables.claim == variables.oldClaim ||
      (request.kind.kind != 'Pod' && !variables.claim.hasValue()) ||
      authorizer.group('stowage.dev').resource('claims').check('write').allowed()
    reason: Forbidden
    message: Only Stowage may add, change or remove the annotation stowage.dev/claim. Leave it out of a new pod or a template,
      and keep it as it is on a placed pod.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stowage-daemonset-owner
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pods
  matchConditions:
  - name: owned-by-a-daemonset
    expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
  variables:
  - name: oldOwners
    expression: 'oldObject == null ? [] : oldObject.metadata.?ownerReferences.orValue([])'
  validations:
  - expression: |-
      request.userInfo.username in [
        'system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'
      ] ||
      object.metadata.ownerReferences.all(owner, owner.kind != 'DaemonSet' || variables.oldOwners.exists(old,
        old.kind == owner.kind && old.apiVersion == owner.apiVersion && old.uid == owner.uid &&
        old.?controller.orValue(false) == owner.?controller.orValue(false)
      )) ||
      authorizer.group('stowage.dev').resource('daemonsetpods').check('write').allowed()
    reason: Forbidden
    message: Only the DaemonSet controller may give a pod a DaemonSet as its owner, because Stowage exempts such pods
      from most of its rules. Remove the entry from metadata.ownerReferences.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stowage-ignored-keys
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - replicationcontrollers
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      - replicasets
      - statefulsets
      - daemonsets
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      - cronjobs
  variables:
  - name: pod
    expression: |-
      request.kind.kind in ['Pod', 'Binding'] ? dyn(object) :
      request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template :
      dyn(object).spec.template
  - name: keys
    expression: |-
      ['stowage.dev/server-group'].filter(key, variables.pod.?metadata.?labels[?key].hasValue()) + [
        'stowage.dev/flavor', 'stowage.dev/extra-specs', 'stowage.dev/image-properties',
        'stowage.dev/availability-zone', 'stowage.dev/aggregate',
        'stowage.dev/same-host', 'stowage.dev/different-host', 'stowage.dev/ignore-hosts',
        'stowage.dev/build-near-host-ip', 'stowage.dev/cidr'
      ].filter(key, variables.pod.?metadata.?annotations[?key].hasValue())
  validations:
  - expression: size(variables.keys) == 0 || variables.pod.spec.schedulerName == 'stowage'
    messageExpression: '''Only Stowage acts on '' + variables.keys.join('', '') + '': set schedulerName to stowage'''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stowage-claim
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: stowage-claim
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stowage-daemonset-owner
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: stowage-daemonset-owner
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stowage-ignored-keys
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: stowage-ignored-keys
  validationActions:
  - Warn
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: stowage-system
  name: stowage-operator
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: stowage
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/name: stowage
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: stowage-operator
      enableServiceLinks: false
      priorityClassName: stowage
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      schedulerName: default-scheduler
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: stowage
                  app.kubernetes.io/component: operator
          - weight: 50
            podAffinityTerm:
              topologyKey: topology.kubernetes.io/zone
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: stowage
                  app.kubernetes.io/component: operator
      containers:
      - name: operator
        command:
        - stowage
        - operator
        args:
        - --health-listen=0.0.0.0:8081
        - --lease=stowage-system/stowage-operator
        - --config=/etc/stowage/config/config.yaml
        - --log-format=text
        - --log-level=info
        ports:
        - name: health
          containerPort: 8081
        image: localhost/stowage:0.1.0
        imagePullPolicy: IfNotPresent
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 150
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 256Mi
        volumeMounts:
        - name: config
          mountPath: /etc/stowage/config
          readOnly: true
      volumes:
      - name: config
        configMap:
          name: stowage-config
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: stowage-system
  name: stowage-scheduler
  labels:
    app.kubernetes.io/name: stowage
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: stowage
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/name: stowage
        app.kubernetes.io/version: 0.1.0
      annotations:
        kubectl.kubernetes.io/default-container: extender
    spec:
      serviceAccountName: stowage-scheduler
      enableServiceLinks: false
      priorityClassName: stowage
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      schedulerName: default-scheduler
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: stowage
                  app.kubernetes.io/component: scheduler
          - weight: 50
            podAffinityTerm:
              topologyKey: topology.kubernetes.io/zone
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: stowage
                  app.kubernetes.io/component: scheduler
      containers:
      - name: kube-scheduler
        image: registry.k8s.io/kube-scheduler:v1.34.3
        imagePullPolicy: IfNotPresent
        command:
        - kube-scheduler
        args:
        - --config=/etc/stowage/scheduler/scheduler.yaml
        - --bind-address=0.0.0.0
        - --secure-port=10259
        - --authentication-skip-lookup=true
        - --logging-format=text
        ports:
        - name: https
          containerPort: 10259
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        startupProbe:
          httpGet:
            path: /readyz
            port: 8081
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 150
        livenessProbe:
          httpGet:
            path: /readyz
            port: 8081
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        volumeMounts:
        - name: scheduler-config
          mountPath: /etc/stowage/scheduler
          readOnly: true
      - name: extender
        command:
        - stowage
        - extender
        args:
        - --listen=127.0.0.1:8888
        - --health-listen=0.0.0.0:8081
        - --scheduler-name=stowage
        - --lease=stowage-system/stowage-scheduler
        - --config=/etc/stowage/config/config.yaml
        - --log-format=text
        - --log-level=info
        ports:
        - name: health
          containerPort: 8081
        image: localhost/stowage:0.1.0
        imagePullPolicy: IfNotPresent
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 150
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 250m
            memory: 256Mi
        volumeMounts:
        - name: config
          mountPath: /etc/stowage/config
          readOnly: true
      volumes:
      - name: config
        configMap:
          name: stowage-config
      - name: scheduler-config
        configMap:
          name: stowage-scheduler

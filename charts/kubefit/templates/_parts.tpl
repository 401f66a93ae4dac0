{{/* Each template here takes a dict with `root`, the chart's context, and `part`, such as "agent". */}}

{{- define "kubefit.name" -}}
{{- $release := .root.Release.Name -}}
{{- $base := contains "kubefit" $release | ternary $release (printf "%s-kubefit" $release) -}}
{{- printf "%s-%s" ($base | trunc 52 | trimSuffix "-") .part -}}
{{- end }}

{{- define "kubefit.selector" -}}
app.kubernetes.io/name: kubefit
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{/* `namespace` is optional, and left out for an object of the whole cluster. */}}
{{- define "kubefit.metadata" -}}
metadata:
  name: {{ .name | default (include "kubefit.name" .) }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "kubefit.selector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .root.Release.Service }}
    app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
{{- end }}

{{- define "kubefit.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubefit.name" . }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* The service account, its binding, and a ClusterRole that the caller's rules go on with. */}}
{{- define "kubefit.account" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "kubefit.metadata" (merge (dict "namespace" .root.Release.Namespace) .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "kubefit.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "kubefit.name" . }}}
{{ include "kubefit.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "kubefit.metadata" . }}
rules:
  # To tell who may read /metrics.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "kubefit.placementRules" -}}
- apiGroups: [""]
  resources: [pods, nodes, namespaces, services, replicationcontrollers, persistentvolumes,
    persistentvolumeclaims]
  verbs: [list, watch]
- {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
  verbs: [list, watch]
{{- end }}

{{/* The right to hold the `leases` of a `namespace`. */}}
{{- define "kubefit.leases" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "kubefit.metadata" . }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: {{ toJson .leases }}
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "kubefit.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "kubefit.name" . }}}
{{ include "kubefit.subjects" . }}
{{- end }}

{{/* A pod's spec, up to its one container's `args`. It also takes `args`, `isRoot`, and
`port` for a part that has endpoints and talks to the API server. */}}
{{- define "kubefit.pod" -}}
{{- $values := index .root.Values .part -}}
{{- $image := .root.Values.image -}}
{{- if .port -}}
serviceAccountName: {{ include "kubefit.name" . }}
{{- else -}}
automountServiceAccountToken: false
{{- end }}
imagePullSecrets: {{ toJson $image.pullSecrets }}
priorityClassName: {{ quote $values.priorityClassName }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
containers:
  - name: {{ .part }}
    image: {{ printf "%s:%s" $image.repository (toString ($image.tag | default .root.Chart.AppVersion)) | quote }}
    imagePullPolicy: {{ $image.pullPolicy }}
    {{- if .port }}
    ports: [{name: https, containerPort: {{ .port }}}]
    livenessProbe: {httpGet: {path: /livez, port: https, scheme: HTTPS}, timeoutSeconds: 15, failureThreshold: 6}
    readinessProbe: {httpGet: {path: /readyz, port: https, scheme: HTTPS}, timeoutSeconds: 5}
    {{- end }}
    resources: {{ toJson $values.resources }}
    securityContext:
      {{- /* Otherwise the image's user, or the one that OpenShift assigns. */}}
      {{- if .isRoot }}
      runAsUser: 0
      {{- end }}
      runAsNonRoot: {{ not .isRoot }}
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
    args:
      {{- concat .args (empty .port | ternary list (list "--authentication-skip-lookup=true")) $values.extraArgs | toYaml | nindent 6 }}
{{- end }}

{{- define "kubefit.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "kubefit.selector" . | nindent 8 }}
{{- end }}

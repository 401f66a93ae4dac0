{{- if .Values.agent.enabled }}
{{- $it := dict "root" . "part" "agent" }}
{{- $config := .Values.agent.kubeletConfig }}

{{- include "kubefit.account" $it }}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [get, create, update]}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "kubefit.metadata" (merge (dict "namespace" .Release.Namespace) $it) }}
spec:
  selector:
    matchLabels:
      {{- include "kubefit.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubefit.selector" $it | nindent 8 }}
    spec:
      # Folders, not files: the kubelet replaces its files by renaming.
      volumes:
        - {name: kubelet, hostPath: {path: {{ quote .Values.agent.kubeletDir }}, type: Directory}}
        - {name: config, hostPath: {path: {{ dir $config | quote }}, type: Directory}}
        {{- if .Values.pin.enabled }}
        - {name: pins, hostPath: {path: {{ quote .Values.pin.stateDir }}, type: DirectoryOrCreate}}
        {{- end }}
      {{- $args := list "node" "agent" "--node-name=$(NODE_NAME)" (printf "--kubelet-config=/etc/kubelet/%s" (base $config)) }}
      {{- /* Only root may read the state files. */}}
      {{- include "kubefit.pod" (merge (dict "port" 10261 "isRoot" true "args" $args) $it) | nindent 6 }}
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          # Without propagation, other pods' volumes would stay mounted here after they are released.
          volumeMounts:
            - {name: kubelet, mountPath: /var/lib/kubelet, readOnly: true, mountPropagation: HostToContainer}
            - {name: config, mountPath: /etc/kubelet, readOnly: true, mountPropagation: HostToContainer}
            {{- if .Values.pin.enabled }}
            - {name: pins, mountPath: /var/lib/kubefit/pin, readOnly: true}
            {{- end }}
{{- end }}

{{- if .Values.pin.enabled }}
{{- $it := dict "root" . "part" "pin" }}
{{- $pin := .Values.pin }}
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
      # Folders, not files: the runtime makes its socket anew, and the kubelet its files.
      volumes:
        - {name: nri, hostPath: {path: {{ dir $pin.socket | quote }}, type: Directory}}
        - {name: pins, hostPath: {path: {{ quote $pin.stateDir }}, type: DirectoryOrCreate}}
        - {name: kubelet, hostPath: {path: {{ quote $pin.kubeletDir }}, type: Directory}}
      {{- $args := list "node" "pin" (printf "--socket=/run/nri/%s" (base $pin.socket))
        (printf "--reserved-cpus=%v" $pin.reservedCpus) (printf "--topology-policy=%s" $pin.topologyPolicy) }}
      {{- include "kubefit.pod" (merge (dict "isRoot" true "args" $args) $it) | nindent 6 }}
          volumeMounts:
            - {name: nri, mountPath: /run/nri, readOnly: true}
            - {name: pins, mountPath: /var/lib/kubefit/pin}
            - {name: kubelet, mountPath: /var/lib/kubelet, readOnly: true, mountPropagation: HostToContainer}
{{- end }}

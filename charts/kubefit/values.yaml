image:
  # No image is published: build the Dockerfile, and push it where your nodes can pull it.
  repository: kubefit
  # The chart's appVersion unless given.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

scheduler:
  enabled: true
  # It takes only the pods with this schedulerName. As default-scheduler it competes for
  # kube-scheduler's Lease, and takes every pod while it holds that.
  name: kubefit
  # Write nothing, and compare with the scheduler of that name.
  shadow: false
  # Merged over the KubeSchedulerConfiguration; `profiles` replaces the one profile.
  config: {}
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

autoscaler:
  enabled: true
  # It serves only the VPAs that list this in spec.recommenders; `default` also those with none.
  recommenderName: kubefit
  # Write nothing, and log what would be done.
  dryRun: false
  # The API server calls the webhook here. A private GKE cluster lets it reach only 443 and 10250.
  port: 10260
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

agent:
  # It mounts the kubelet's folder, which holds secrets, so it is off until you ask for it.
  enabled: false
  kubeletDir: /var/lib/kubelet
  kubeletConfig: /var/lib/kubelet/config.yaml
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]

pin:
  # It can change any container on its node, and needs NRI and a kubelet with the CPU policy none.
  enabled: false
  # Such as 0-1; the first CPU unless given.
  reservedCpus: ""
  topologyPolicy: none
  socket: /var/run/nri/nri.sock
  stateDir: /var/lib/kubefit/pin
  kubeletDir: /var/lib/kubelet
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 32Mi}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]

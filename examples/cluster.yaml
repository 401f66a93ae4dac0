# A cluster in three zones, as `kubectl get -A -o yaml` would give it, less the fields that do not
# affect placement. Six general nodes, and three tainted ones that are kept for databases.
apiVersion: v1
kind: List
items:

# Nodes
- apiVersion: v1
  kind: Node
  metadata:
    name: general-a1
    labels:
      kubernetes.io/hostname: general-a1
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1a
      pool: general
  status:
    allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-a2
    labels:
      kubernetes.io/hostname: general-a2
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1a
      pool: general
  status:
    allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-b1
    labels:
      kubernetes.io/hostname: general-b1
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1b
      pool: general
  status:
    allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-b2
    labels:
      kubernetes.io/hostname: general-b2
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1b
      pool: general
  status:
    allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-c1
    labels:
      kubernetes.io/hostname: general-c1
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1c
      pool: general
  status:
    allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: general-c2
    labels:
      kubernetes.io/hostname: general-c2
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1c
      pool: general
  status:
    allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: data-a1
    labels:
      kubernetes.io/hostname: data-a1
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1a
      pool: data
  spec:
    taints: [{key: dedicated, value: data, effect: NoSchedule}]
  status:
    allocatable: {cpu: 7910m, memory: 60Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: data-b1
    labels:
      kubernetes.io/hostname: data-b1
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1b
      pool: data
  spec:
    taints: [{key: dedicated, value: data, effect: NoSchedule}]
  status:
    allocatable: {cpu: 7910m, memory: 60Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: data-c1
    labels:
      kubernetes.io/hostname: data-c1
      kubernetes.io/os: linux
      topology.kubernetes.io/zone: eu-west-1c
      pool: data
  spec:
    taints: [{key: dedicated, value: data, effect: NoSchedule}]
  status:
    allocatable: {cpu: 7910m, memory: 60Gi, ephemeral-storage: 90Gi, pods: "58"}
    nodeInfo: {kubeletVersion: v1.36.3}

# Storage: each volume is made in the zone of its first pod, and stays there.
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    name: gp3
    annotations: {storageclass.kubernetes.io/is-default-class: "true"}
  provisioner: ebs.csi.aws.com
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: pv-prometheus}
  spec:
    storageClassName: gp3
    capacity: {storage: 200Gi}
    accessModes: [ReadWriteOnce]
    csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0a1b2c3d}
    claimRef: {namespace: monitoring, name: data-prometheus-0}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1b]}]
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: data-prometheus-0
    namespace: monitoring
    annotations: {pv.kubernetes.io/bind-completed: "yes"}
  spec:
    storageClassName: gp3
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 200Gi}}
    volumeName: pv-prometheus
  status: {phase: Bound}

# Namespaces
- {apiVersion: v1, kind: Namespace, metadata: {name: analytics}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
- {apiVersion: v1, kind: Namespace, metadata: {name: monitoring}}
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}

# A DaemonSet, and its pod on every node
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: log-agent, namespace: kube-system}
  spec:
    selector: {matchLabels: {app: log-agent}}
    template:
      metadata: {labels: {app: log-agent}}
      spec: &log-agent
        tolerations: [{operator: Exists}]
        containers:
        - name: agent
          image: example.com/log-agent:3.2
          resources: {requests: {cpu: 180m, memory: 256Mi}}
- apiVersion: v1
  kind: Pod
  metadata: &log-agent-pod
    name: log-agent-4xk7p
    namespace: kube-system
    labels: {app: log-agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: log-agent, controller: true}]
  spec: {<<: *log-agent, nodeName: general-a1}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-9dq2m}
  spec: {<<: *log-agent, nodeName: general-a2}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-b6wzt}
  spec: {<<: *log-agent, nodeName: general-b1}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-c8n5r}
  spec: {<<: *log-agent, nodeName: general-b2}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-h2vjl}
  spec: {<<: *log-agent, nodeName: general-c1}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-k7s4f}
  spec: {<<: *log-agent, nodeName: general-c2}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-mq9gd}
  spec: {<<: *log-agent, nodeName: data-a1}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-t5r8c}
  spec: {<<: *log-agent, nodeName: data-b1}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *log-agent-pod, name: log-agent-zw3hb}
  spec: {<<: *log-agent, nodeName: data-c1}
  status: {phase: Running}

# Other running pods
- apiVersion: v1
  kind: Pod
  metadata: &coredns-pod
    name: coredns-7c5d8f6b9-l4m2x
    namespace: kube-system
    labels: {app: coredns, pod-template-hash: 7c5d8f6b9}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: coredns-7c5d8f6b9, controller: true}
  spec: &coredns
    nodeName: general-a1
    containers:
    - name: coredns
      image: example.com/coredns:1.0
      resources: {requests: {cpu: 100m, memory: 128Mi}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *coredns-pod, name: coredns-7c5d8f6b9-r8t6q}
  spec: {<<: *coredns, nodeName: general-c2}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: prometheus-0
    namespace: monitoring
    labels: {app: prometheus}
    ownerReferences:
    - {apiVersion: apps/v1, kind: StatefulSet, name: prometheus, controller: true}
  spec:
    nodeName: general-b1
    containers:
    - name: prometheus
      image: example.com/prometheus:1.0
      resources: {requests: {cpu: 1500m, memory: 8Gi}}
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-prometheus-0}}]
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: &etl-pod
    name: etl-5f9b7d4c6-2jw8n
    namespace: analytics
    labels: {app: etl, pod-template-hash: 5f9b7d4c6}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: etl-5f9b7d4c6, controller: true}
  spec: &etl
    nodeName: general-a1
    containers:
    - name: etl
      image: example.com/etl:1.0
      resources: {requests: {cpu: 1250m, memory: 4Gi}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *etl-pod, name: etl-5f9b7d4c6-6pz4k}
  spec: {<<: *etl, nodeName: general-a2}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *etl-pod, name: etl-5f9b7d4c6-d7xq5}
  spec: {<<: *etl, nodeName: general-b2}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *etl-pod, name: etl-5f9b7d4c6-g3v9s}
  spec: {<<: *etl, nodeName: general-c1}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {<<: *etl-pod, name: etl-5f9b7d4c6-n5c2h}
  spec: {<<: *etl, nodeName: general-c2}
  status: {phase: Running}

# A drain needs the budgets: without any, it could not be told whether the dump left them out.
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: etl, namespace: analytics}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: etl}}}

# A small cluster under Karpenter, less the fields that do not affect placement. Its types are those of
# node-types.csv.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  limits: {cpu: "48"}
  template:
    spec:
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: node.kubernetes.io/instance-type, operator: NotIn, values: [gpu]}
---
apiVersion: v1
kind: Node
metadata:
  name: general-a1
  labels:
    kubernetes.io/hostname: general-a1
    topology.kubernetes.io/zone: eu-west-1a
    node.kubernetes.io/instance-type: large
    karpenter.sh/nodepool: general
status:
  allocatable: {cpu: 7910m, memory: 29Gi, pods: "110"}
  nodeInfo: {kubeletVersion: v1.36.3}
---
apiVersion: v1
kind: Node
metadata:
  name: general-b1
  labels:
    kubernetes.io/hostname: general-b1
    topology.kubernetes.io/zone: eu-west-1b
    node.kubernetes.io/instance-type: large
    karpenter.sh/nodepool: general
status:
  allocatable: {cpu: 7910m, memory: 29Gi, pods: "110"}
  nodeInfo: {kubeletVersion: v1.36.3}
---
apiVersion: v1
kind: Node
metadata:
  name: general-c1
  labels:
    kubernetes.io/hostname: general-c1
    topology.kubernetes.io/zone: eu-west-1c
    node.kubernetes.io/instance-type: large
    karpenter.sh/nodepool: general
status:
  allocatable: {cpu: 7910m, memory: 29Gi, pods: "110"}
  nodeInfo: {kubeletVersion: v1.36.3}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: api}
spec:
  replicas: 3
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: api, image: "example.com/api:1", resources: {requests: {cpu: "1", memory: 2Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: api-0
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
spec:
  nodeName: general-a1
  containers: [{name: api, image: "example.com/api:1", resources: {requests: {cpu: "1", memory: 2Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-1
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
spec:
  nodeName: general-b1
  containers: [{name: api, image: "example.com/api:1", resources: {requests: {cpu: "1", memory: 2Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-2
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
spec:
  nodeName: general-c1
  containers: [{name: api, image: "example.com/api:1", resources: {requests: {cpu: "1", memory: 2Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  replicas: 1
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      containers: [{name: ledger, image: "example.com/ledger:1", resources: {requests: {cpu: "2", memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: ledger-0
  labels: {app: ledger}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: ledger, controller: true}]
spec:
  nodeName: general-b1
  containers: [{name: ledger, image: "example.com/ledger:1", resources: {requests: {cpu: "2", memory: 8Gi}}}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ledger}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: ledger}}

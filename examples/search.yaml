# Does not fit on cluster.yaml: no general node has 3 cpu free, and the data nodes are tainted.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers:
      - name: search
        image: example.com/shop/search:2.4
        resources:
          requests: {cpu: "3", memory: 8Gi}

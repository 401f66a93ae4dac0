# A quota that the shop fills exactly, so that a rollout has no room to surge.
apiVersion: v1
kind: ResourceQuota
metadata: {name: shop, namespace: shop}
spec:
  hard: {pods: 12}

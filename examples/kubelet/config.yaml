apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
# The state was written when only 0 and 8 were reserved.
reservedSystemCPUs: "0-1,8-9"

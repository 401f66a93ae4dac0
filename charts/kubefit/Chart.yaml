apiVersion: v2
name: kubefit
description: A scheduler, a vertical autoscaler and a node agent on one placement engine
type: application
version: 0.1.0
appVersion: 0.1.0

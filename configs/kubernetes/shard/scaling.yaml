apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: trawl
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: trawl}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
  behavior:
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trawl
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: trawl}

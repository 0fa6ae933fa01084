apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: signsight}
spec:
  jobLabel: app  # the dashboard and the alerts expect the job "signsight"
  selector:
    matchLabels: {app: signsight}
  endpoints:
    - {port: metrics, interval: 15s}

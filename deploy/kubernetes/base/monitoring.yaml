apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: signsight
  # kube-prometheus-stack scrapes only the monitors that carry the name of its Helm release.
  labels: {release: kube-prometheus-stack}
spec:
  jobLabel: app  # the dashboard and the alerts expect the job "signsight"
  selector:
    matchLabels: {app: signsight}
  endpoints:
    - {port: metrics, interval: 15s}

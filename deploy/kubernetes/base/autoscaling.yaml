apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: signsight}
spec:
  scaleTargetRef: {name: signsight}
  minReplicaCount: 2
  maxReplicaCount: 200  # as many as haproxy.cfg has places for
  triggers:
    # Cameras for each replica. Set it from `signsight bench`: see docs/operating.md.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: sum(signsight_streams)
        threshold: "4"
        ignoreNullValues: "false"  # or a server that is not scraped would look idle
    # Skipped frames a second for each replica, for cameras that cost more than was planned.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: sum(rate(signsight_frames_total{outcome="skipped"}[2m]))
        threshold: "20"
        ignoreNullValues: "false"

groups:
  - name: signsight
    rules:
      - alert: SignSightDown
        expr: up{job="signsight"} == 0 or absent(up{job="signsight"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A server does not answer.}
      - alert: SignSightSkipsFrames
        expr: >
          sum by (instance) (rate(signsight_frames_total{outcome="skipped"}[5m]))
          / sum by (instance) (rate(signsight_frames_total{outcome=~"answered|skipped"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of frames are skipped. Add replicas.}
      - alert: SignSightIsSlow
        expr: >
          histogram_quantile(0.99,
            sum by (instance, le) (rate(signsight_stage_seconds_bucket{stage="total"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: One frame in a hundred takes over 250 ms. Add replicas.}
      - alert: SignSightBadFrames
        expr: >
          sum by (instance) (rate(signsight_frames_total{outcome="error"}[5m]))
          / sum by (instance) (rate(signsight_frames_total{outcome=~"answered|error"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 1% of frames cannot be examined. See the clients' errors.}
      - alert: SignSightRefusesCalls
        expr: rate(signsight_refused_calls_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Calls are being refused: {{ $labels.reason }}."}
      - alert: SignSightReloadFailed
        expr: signsight_reload_failed == 1
        labels: {severity: warning}
        annotations: {summary: SIGHUP has kept the old model or the old tokens. See the log.}
      - alert: SignSightCamerasAreBlind
        expr: signsight_cameras{state=~"dark|blurred|frozen"} > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Cameras are {{ $labels.state }}. ListCameras names them."}
      - alert: SignSightCamerasAreStalled
        expr: avg_over_time(signsight_stalled_cameras[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Cameras are connected but send no usable frames. ListCameras names them.}
      - alert: SignSightEventsAreStuck
        expr: >
          signsight_spool_events{state="waiting"} > 0
          and on (instance) rate(signsight_events_total{outcome="delivered"}[5m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Events wait in the spool and none is delivered. See the log.}
      - alert: SignSightLosesEvents
        expr: sum by (instance) (increase(signsight_events_total{outcome!="delivered"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: Events have been set aside or dropped. See the log.}
      - alert: SignSightGpuMemoryFull
        expr: signsight_gpu_memory_used_bytes / signsight_gpu_memory_total_bytes > 0.95
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The GPU has under 5% of its memory free.}

# For `promtool test rules`: the instance "ill" has every fault, and "well" has none.
rule_files: [../../deploy/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="signsight",instance="ill"}', values: 0x20}
      - {series: 'up{job="signsight",instance="well"}', values: 1x20}
      - {series: 'signsight_frames_total{instance="ill",outcome="answered"}', values: 0+1000x20}
      - {series: 'signsight_frames_total{instance="ill",outcome="skipped"}', values: 0+60x20}
      - {series: 'signsight_frames_total{instance="ill",outcome="error"}', values: 0+12x20}
      - {series: 'signsight_frames_total{instance="well",outcome="answered"}', values: 0+1000x20}
      - {series: 'signsight_frames_total{instance="well",outcome="skipped"}', values: 0+40x20}
      - {series: 'signsight_frames_total{instance="well",outcome="error"}', values: 0+8x20}
      - {series: 'signsight_stage_seconds_bucket{instance="ill",stage="total",le="0.25"}', values: 0+98x20}
      - {series: 'signsight_stage_seconds_bucket{instance="ill",stage="total",le="0.5"}', values: 0+100x20}
      - {series: 'signsight_stage_seconds_bucket{instance="ill",stage="total",le="+Inf"}', values: 0+100x20}
      - {series: 'signsight_stage_seconds_bucket{instance="well",stage="total",le="0.25"}', values: 0+100x20}
      - {series: 'signsight_stage_seconds_bucket{instance="well",stage="total",le="+Inf"}', values: 0+100x20}
      - {series: 'signsight_refused_calls_total{instance="ill",reason="busy"}', values: 0+1x20}
      - {series: 'signsight_refused_calls_total{instance="well",reason="busy"}', values: 3x20}
      - {series: 'signsight_spool_events{instance="ill",state="waiting"}', values: 3x20}
      - {series: 'signsight_spool_events{instance="well",state="waiting"}', values: 3x20}
      - {series: 'signsight_events_total{instance="ill",outcome="delivered"}', values: 7x20}
      - {series: 'signsight_events_total{instance="ill",outcome="dropped"}', values: 0+1x20}
      - {series: 'signsight_events_total{instance="well",outcome="delivered"}', values: 0+1x20}
      - {series: 'signsight_events_total{instance="well",outcome="dropped"}', values: 2x20}
      - {series: 'signsight_reload_failed{instance="ill"}', values: 1x20}
      - {series: 'signsight_reload_failed{instance="well"}', values: 0x20}
      - {series: 'signsight_cameras{instance="ill",state="frozen"}', values: 1x20}
      - {series: 'signsight_cameras{instance="well",state="frozen"}', values: 0x14 1x5}
      - {series: 'signsight_cameras{instance="well",state="ok"}', values: 9x20}
      - {series: 'signsight_cameras{instance="well",state="silent"}', values: 9x20}
      - {series: 'signsight_stalled_cameras{instance="ill"}', values: 1x9 0 1x9}
      - {series: 'signsight_stalled_cameras{instance="well"}', values: 0x9 1 0x9}
      - {series: 'signsight_gpu_memory_used_bytes{instance="ill"}', values: 96x20}
      - {series: 'signsight_gpu_memory_total_bytes{instance="ill"}', values: 100x20}
      - {series: 'signsight_gpu_memory_used_bytes{instance="well"}', values: 94x20}
      - {series: 'signsight_gpu_memory_total_bytes{instance="well"}', values: 100x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SignSightDown",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightSkipsFrames",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightIsSlow",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightBadFrames",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightRefusesCalls",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightEventsAreStuck",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightLosesEvents",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightReloadFailed",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightCamerasAreBlind",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightCamerasAreStalled",instance="ill"}', value: 1}
          - {labels: '{alertname="SignSightGpuMemoryFull",instance="ill"}', value: 1}

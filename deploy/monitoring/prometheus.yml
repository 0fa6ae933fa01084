global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: signsight
    static_configs:
      - targets: ["signsight:9464"]

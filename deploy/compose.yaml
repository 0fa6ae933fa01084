# One server with Prometheus and Grafana, all on this machine's loopback:
#   SIGNSIGHT_TOKEN=... GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up --build
name: signsight
services:
  signsight:
    build: {context: .., target: cpu}  # for a GPU: target gpu, and the line below
    # gpus: all
    environment:
      SIGNSIGHT_TOKEN: ${SIGNSIGHT_TOKEN:?set it to a long random word}
      SIGNSIGHT_LOG_FORMAT: json
    ports: ["127.0.0.1:50051:50051"]
    stop_grace_period: 20s
    restart: unless-stopped
  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to the password for admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./monitoring/grafana-datasource.yml:/etc/grafana/provisioning/datasources/signsight.yml:ro
      - ./monitoring/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/signsight.yml:ro
      - ./monitoring/dashboard.json:/etc/signsight/dashboard.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped
volumes:
  prometheus:

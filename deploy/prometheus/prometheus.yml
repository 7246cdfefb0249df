# Prometheus for the Compose file in docker/. docs/monitoring.md says how to use it elsewhere.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/alerts.yml

scrape_configs:
  - job_name: assay-coordinator
    scheme: https
    tls_config:
      ca_file: /run/secrets/ca.pem
    # A token with the role `read`.
    authorization:
      credentials_file: /run/secrets/prometheus.token
    static_configs:
      - targets: ["coordinator:7421"]

  # AssayWorkerDown goes by this name.
  - job_name: assay-worker
    static_configs:
      - targets: ["worker:7422"]

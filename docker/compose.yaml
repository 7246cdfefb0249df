# A coordinator, a worker with every card, Prometheus and Grafana. See docs/deployment.md.
name: assay

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped

services:
  coordinator:
    <<: *confined
    image: kernel-assay/coordinator:0.2.0
    build: { context: .., dockerfile: docker/Dockerfile, target: coordinator }
    command: >-
      coordinator --db /var/lib/assay/assay.db --listen 0.0.0.0:7420 --http 0.0.0.0:7421
      --tls-cert /run/secrets/tls.crt --tls-key /run/secrets/tls.key --tokens /run/secrets/tokens.txt
    secrets: [tls.crt, tls.key, tokens.txt]
    volumes: ["database:/var/lib/assay"]
    networks: [front, fleet]
    ports:
      - ${ASSAY_ADDRESS:-127.0.0.1}:7420:7420
      - ${ASSAY_ADDRESS:-127.0.0.1}:7421:7421

  worker:
    <<: *confined
    image: kernel-assay/worker:0.2.0
    build: { context: .., dockerfile: docker/Dockerfile, target: worker }
    command: >-
      worker --server coordinator:7420 --device cuda --http 0.0.0.0:7422
      --tls-ca /run/secrets/ca.pem --token-file /run/secrets/worker.token
    secrets: [ca.pem, worker.token]
    networks: [fleet]
    # So it stops first, and can still report.
    depends_on: [coordinator]
    stop_grace_period: 15m
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:7422/readyz')"]
      start_period: 5m
    deploy:
      resources:
        limits: { memory: "${ASSAY_WORKER_MEMORY:-64g}", pids: 16384 }
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    user: "65534:65534"
    secrets: [ca.pem, prometheus.token]
    volumes:
      - ../deploy/prometheus:/etc/prometheus:ro
      - metrics:/prometheus
    networks: [front, fleet]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    user: "472:0"
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana.password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/assay.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana.password]
    volumes:
      - ../deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../deploy/grafana/assay.json:/var/lib/grafana/dashboards/assay.json:ro
      - grafana:/var/lib/grafana
    networks: [front]
    ports: ["127.0.0.1:3000:3000"]

networks:
  front:
  # The worker runs untrusted code, so it has no route to the outside.
  fleet: { internal: true }

volumes:
  database:
  metrics:
  grafana:

secrets:
  ca.pem: { file: "${ASSAY_SECRETS:-secrets}/ca.crt" }
  tls.crt: { file: "${ASSAY_SECRETS:-secrets}/tls.crt" }
  tls.key: { file: "${ASSAY_SECRETS:-secrets}/tls.key" }
  tokens.txt: { file: "${ASSAY_SECRETS:-secrets}/tokens.txt" }
  worker.token: { file: "${ASSAY_SECRETS:-secrets}/worker.token" }
  prometheus.token: { file: "${ASSAY_SECRETS:-secrets}/prometheus.token" }
  grafana.password: { file: "${ASSAY_SECRETS:-secrets}/grafana.password" }

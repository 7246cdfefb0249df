apiVersion: 1

providers:
  - name: assay
    type: file
    options:
      path: /var/lib/grafana/dashboards

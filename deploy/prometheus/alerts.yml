# docs/monitoring.md says what to do about each. alerts_test.yml tests them.
groups:
  - name: assay-service
    rules:
      - alert: AssayCoordinatorDown
        expr: absent(assay_jobs)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator can be scraped.

      - alert: AssayDiskNearlyFull
        expr: |
          assay_disk_available_bytes < 0.15 * assay_disk_size_bytes
          and assay_disk_available_bytes < 20 * 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The database's disk has {{ $value | humanize1024 }}B left.

      - alert: AssayServiceErrors
        expr: |
          sum without (outcome) (increase(assay_verdicts_total{outcome="error"}[30m]))
            / sum without (outcome) (increase(assay_verdicts_total[30m])) > 0.05
          and sum without (outcome) (increase(assay_verdicts_total{outcome="error"}[30m])) >= 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of recent verdicts are the service's errors."

  - name: assay-queue
    rules:
      # With the default --timeout, one audit may take half an hour.
      - alert: AssayQueueStalled
        expr: |
          sum without (state) (assay_jobs) > assay_stranded_jobs
          and sum without (outcome) (increase(assay_verdicts_total[5m])) == 0
        for: 40m
        labels: {severity: critical}
        annotations:
          summary: There are jobs and devices for them, but no verdicts.

      # A new GPU node has this long to join.
      - alert: AssayJobsStranded
        expr: assay_stranded_jobs > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs wait for a device that no worker has."

      - alert: AssayQueueOld
        expr: assay_queue_age_seconds > 6 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job has waited {{ $value | humanizeDuration }}.

      - alert: AssayQueueNearlyFull
        expr: assay_jobs{state="queued"} / ignoring (state) assay_max_queued_jobs > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The queue is {{ $value | humanizePercentage }} full.

  - name: assay-workers
    rules:
      - alert: AssayWorkerDown
        expr: up{job="assay-worker"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker at {{ $labels.instance }} cannot be scraped.

      # While the coordinator is down, its own alert speaks for every worker.
      - alert: AssayWorkerCutOff
        expr: |
          assay_worker_connected == 0
          and ignoring (state) assay_worker_state{state="starting"} == 0
          and on () assay_jobs
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker at {{ $labels.instance }} cannot reach its coordinator.

      # One worker that dies loses all of its leases at once, which the service puts right.
      - alert: AssayLeasesLapsing
        expr: increase(assay_lapsed_leases_total[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Workers keep going silent with jobs in hand.

  - name: assay-cards
    rules:
      - alert: AssayDeviceOutOfService
        expr: assay_devices{state="out_of_service"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Devices that fail their self-test: {{ $value }}."

      - alert: AssayDeviceFlapping
        expr: increase(assay_worker_device_outages_total[1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} at {{ $labels.instance }} keeps going out of service.

      - alert: AssayGdnCheckFailed
        expr: assay_gdn_devices{outcome="fail"} > 0
        labels: {severity: critical}
        annotations:
          summary: The GDN member {{ $labels.member }} is wrong on {{ $labels.back_end }}.

      - alert: AssayGdnCheckUndecided
        expr: sum without (outcome) (assay_gdn_devices{outcome!~"pass|fail"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The check of {{ $labels.member }} on {{ $labels.back_end }} proved nothing.

# promtool test rules alerts_test.yml
# Each alert fires on one instance, and keeps silent on near twins. A sample is a minute.
rule_files: [alerts.yml]

tests:
  - name: a coordinator that restarts, and then stays away
    interval: 1m
    input_series:
      - {series: 'assay_jobs{state="queued"}', values: 0 0 stale 0 0 stale}
    alert_rule_test:
      - {alertname: AssayCoordinatorDown, eval_time: 2m}
      - {alertname: AssayCoordinatorDown, eval_time: 4m}
      - alertname: AssayCoordinatorDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No coordinator can be scraped.}

  - name: a disk is short of room both in share and in bytes
    interval: 1m
    input_series:
      - {series: 'assay_disk_size_bytes{instance="full"}', values: 1e10+0x10}
      - {series: 'assay_disk_available_bytes{instance="full"}', values: 1073741824+0x10}
      - {series: 'assay_disk_size_bytes{instance="small"}', values: 2e9+0x10}
      - {series: 'assay_disk_available_bytes{instance="small"}', values: 1e9+0x10}
      - {series: 'assay_disk_size_bytes{instance="vast"}', values: 1e13+0x10}
      - {series: 'assay_disk_available_bytes{instance="vast"}', values: 1e11+0x10}
    alert_rule_test:
      - {alertname: AssayDiskNearlyFull, eval_time: 4m}
      - alertname: AssayDiskNearlyFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations: {summary: The database's disk has 1GiB left.}

  - name: errors are many both in share and in number, and wrong kernels are no errors
    interval: 1m
    input_series:
      - {series: 'assay_verdicts_total{instance="sick",outcome="error"}', values: 0+1x40}
      - {series: 'assay_verdicts_total{instance="sick",outcome="pass"}', values: 0+9x40}
      - {series: 'assay_verdicts_total{instance="busy",outcome="error"}', values: 0+1x40}
      - {series: 'assay_verdicts_total{instance="busy",outcome="fail"}', values: 0+99x40}
      - {series: 'assay_verdicts_total{instance="quiet",outcome="error"}', values: 0+0x19 1+0x20}
      - {series: 'assay_verdicts_total{instance="idle",outcome="error"}', values: 7+0x40}
    alert_rule_test:
      - alertname: AssayServiceErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations: {summary: 10% of recent verdicts are the service's errors.}

  - name: a queue without verdicts is stalled or stranded, or else empty
    interval: 1m
    input_series:
      - {series: 'assay_jobs{instance="stalled",state="queued"}', values: 0+0x50}
      - {series: 'assay_jobs{instance="stalled",state="leased"}', values: 2+0x50}
      - {series: 'assay_stranded_jobs{instance="stalled"}', values: 0+0x50}
      - {series: 'assay_verdicts_total{instance="stalled",outcome="pass"}', values: 5+0x50}
      - {series: 'assay_jobs{instance="moving",state="queued"}', values: 9+0x50}
      - {series: 'assay_stranded_jobs{instance="moving"}', values: 9+0x15 0+0x34}
      - {series: 'assay_verdicts_total{instance="moving",outcome="pass"}', values: 0+0x50}
      - {series: 'assay_verdicts_total{instance="moving",outcome="fail"}', values: 0+0x15 1+1x34}
      - {series: 'assay_jobs{instance="stranded",state="queued"}', values: 9+0x50}
      - {series: 'assay_stranded_jobs{instance="stranded"}', values: 9+0x50}
      - {series: 'assay_verdicts_total{instance="stranded",outcome="pass"}', values: 0+0x50}
      - {series: 'assay_jobs{instance="slow",state="leased"}', values: 1+0x50}
      - {series: 'assay_stranded_jobs{instance="slow"}', values: 0+0x50}
      - {series: 'assay_verdicts_total{instance="slow",outcome="pass"}', values: 0+0x29 1+0x20}
      - {series: 'assay_jobs{instance="empty",state="queued"}', values: 0+0x50}
      - {series: 'assay_stranded_jobs{instance="empty"}', values: 0+0x50}
      - {series: 'assay_verdicts_total{instance="empty",outcome="pass"}', values: 0+0x50}
    alert_rule_test:
      - {alertname: AssayJobsStranded, eval_time: 15m}
      - alertname: AssayJobsStranded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: stranded}
            exp_annotations: {summary: 9 jobs wait for a device that no worker has.}
      - {alertname: AssayQueueStalled, eval_time: 35m}
      - alertname: AssayQueueStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, instance: stalled}
            exp_annotations: {summary: "There are jobs and devices for them, but no verdicts."}

  - name: a queue is old or full
    interval: 1m
    input_series:
      - {series: 'assay_queue_age_seconds{instance="over"}', values: 21600+60x10}
      - {series: 'assay_jobs{instance="over",state="queued"}', values: 95+0x10}
      - {series: 'assay_max_queued_jobs{instance="over"}', values: 100+0x10}
      - {series: 'assay_queue_age_seconds{instance="under"}', values: 21000+60x10}
      - {series: 'assay_jobs{instance="under",state="queued"}', values: 90+0x10}
      - {series: 'assay_jobs{instance="under",state="leased"}', values: 95+0x10}
      - {series: 'assay_max_queued_jobs{instance="under"}', values: 100+0x10}
    alert_rule_test:
      - alertname: AssayQueueOld
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: over}
            exp_annotations: {summary: A job has waited 6h 10m 0s.}
      - alertname: AssayQueueNearlyFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: over}
            exp_annotations: {summary: The queue is 95% full.}

  - name: a worker stays down
    interval: 1m
    input_series:
      - {series: 'up{job="assay-worker",instance="dead"}', values: 1 0+0x5}
      - {series: 'up{job="assay-worker",instance="restarting"}', values: 1+0x4 0 0}
      - {series: 'up{job="node",instance="not ours"}', values: 0+0x6}
    alert_rule_test:
      - alertname: AssayWorkerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: assay-worker, instance: dead}
            exp_annotations: {summary: The worker at dead cannot be scraped.}

  - name: a worker that has started is cut off, until the coordinator itself goes down
    interval: 1m
    input_series:
      - {series: 'assay_jobs{state="queued"}', values: 0+0x6 stale}
      - {series: 'assay_worker_connected{instance="far"}', values: 0+0x10}
      - {series: 'assay_worker_state{instance="far",state="starting"}', values: 0+0x10}
      - {series: 'assay_worker_connected{instance="new"}', values: 0+0x10}
      - {series: 'assay_worker_state{instance="new",state="starting"}', values: 1+0x10}
      - {series: 'assay_worker_connected{instance="near"}', values: 1+0x10}
      - {series: 'assay_worker_state{instance="near",state="starting"}', values: 0+0x10}
    alert_rule_test:
      - alertname: AssayWorkerCutOff
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: far}
            exp_annotations: {summary: The worker at far cannot reach its coordinator.}
      - {alertname: AssayWorkerCutOff, eval_time: 10m}

  - name: leases lapse again and again, not once
    interval: 1m
    input_series:
      - series: 'assay_lapsed_leases_total{instance="often"}'
        values: 0 1+0x9 2+0x9 3+0x9 4+0x9
      - {series: 'assay_lapsed_leases_total{instance="once"}', values: 0 28+0x39}
    alert_rule_test:
      - {alertname: AssayLeasesLapsing, eval_time: 10m}
      - alertname: AssayLeasesLapsing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: often}
            exp_annotations: {summary: Workers keep going silent with jobs in hand.}

  - name: a device stays out of service, or keeps leaving it
    interval: 1m
    input_series:
      - {series: 'assay_devices{state="out_of_service"}', values: 1 1 0 2+0x10}
      - {series: 'assay_devices{state="active"}', values: 8+0x13}
      - series: 'assay_worker_device_outages_total{instance="w",device="0"}'
        values: 5+0x19 6+0x19 7+0x20
      - series: 'assay_worker_device_outages_total{instance="w",device="1"}'
        values: 0+0x9 1+0x9 2+0x9 3+0x30
    alert_rule_test:
      - {alertname: AssayDeviceOutOfService, eval_time: 7m}
      - alertname: AssayDeviceOutOfService
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, state: out_of_service}
            exp_annotations: {summary: "Devices that fail their self-test: 2."}
      - alertname: AssayDeviceFlapping
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: w, device: "1"}
            exp_annotations: {summary: Device 1 at w keeps going out of service.}

  - name: a GDN check that fails is told at once, and one that proves nothing after an hour
    interval: 1m
    input_series:
      - {series: 'assay_gdn_devices{back_end="sm_100a",member="kda",outcome="fail"}', values: 0 1+0x60}
      - {series: 'assay_gdn_devices{back_end="sm_100a",member="gla",outcome="pass"}', values: 4+0x61}
      - {series: 'assay_gdn_devices{back_end="sm_100a",member="gla",outcome="fail"}', values: 0+0x61}
      - {series: 'assay_gdn_devices{back_end="sm_90a",member="ssd",outcome="error"}', values: 1+0x61}
    alert_rule_test:
      - {alertname: AssayGdnCheckFailed, eval_time: 0m}
      - alertname: AssayGdnCheckFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, back_end: sm_100a, member: kda, outcome: fail}
            exp_annotations: {summary: The GDN member kda is wrong on sm_100a.}
      - {alertname: AssayGdnCheckUndecided, eval_time: 59m}
      - alertname: AssayGdnCheckUndecided
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, back_end: sm_90a, member: ssd}
            exp_annotations: {summary: The check of ssd on sm_90a proved nothing.}

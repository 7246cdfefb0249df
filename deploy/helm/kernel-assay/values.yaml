images:
  # Build them from docker/Dockerfile, and push them where the cluster can pull them.
  coordinator: kernel-assay/coordinator
  worker: kernel-assay/worker
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of secrets.
  pullSecrets: []

# Both must exist. Each pod mounts only the keys that it needs.
secrets:
  # tls.crt, tls.key and ca.crt, for the name RELEASE-coordinator.
  tls: assay-tls
  # tokens.txt and worker.token; nightly.token and prometheus.token if those parts are enabled.
  tokens: assay-tokens

coordinator:
  # More of `assay coordinator`'s, such as [--keep-days, "90"].
  flags: []
  storage:
    size: 50Gi
    # Empty is the cluster's default. It must give a block device: SQLite cannot use NFS.
    className: ""
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: { cpu: 500m, memory: 256Mi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []

# What every pool has, unless it has the same key itself.
workers:
  replicas: 1
  # A worker takes every card that its resources ask for.
  device: cuda
  # Kernels at once on each card. Allow each 4 GiB of memory, and 8 GiB of scratch. A greedy one may
  # take 16 GiB of memory before its sandbox is ended.
  jobs: 12
  flags: []
  resources:
    requests: { cpu: "8", memory: 56Gi }
    limits: { memory: 56Gi, nvidia.com/gpu: 1 }
  scratch: 96Gi
  # How long a worker that is told to stop has for the jobs in hand.
  drainSeconds: 900
  runtimeClassName: ""
  nodeSelector: {}
  affinity: {}
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
  # With KEDA, in place of replicas.
  autoscaling:
    enabled: false
    minReplicas: 0
    maxReplicas: 8
    # One worker for this many jobs that are queued or running.
    jobsPerWorker: 200
    cooldownSeconds: 600

# A Deployment each. The nodes' labels are those of NVIDIA's GPU Feature Discovery.
pools:
  default:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - { key: nvidia.com/gpu.compute.major, operator: NotIn, values: ["10"] }
  blackwell:
    replicas: 0
    nodeSelector:
      nvidia.com/gpu.compute.major: "10"

prometheus:
  # Makes a ServiceMonitor and a PodMonitor for the Prometheus Operator.
  monitors: false
  # Those by which your Prometheus selects monitors.
  labels: {}
  # Where KEDA asks for the queue's depth.
  url: http://prometheus-operated.monitoring:9090

nightly:
  enabled: false
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  # Each batch is labelled with it, and compared with the last that was.
  system: ""
  # Any source of a volume, such as {persistentVolumeClaim: {claimName: kernels}}.
  volume: {}
  # A file or a folder in it.
  path: tonight.jsonl
  submitFlags: []
  diffFlags: []
  deadlineSeconds: 72000
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

# Each list holds a NetworkPolicy's peers. An empty list lets nobody in.
networkPolicy:
  enabled: true
  # Who may reach the coordinator's two ports, besides the chart's own pods.
  clients:
    - podSelector: {}
  # Who may reach the ports that serve /metrics.
  monitoring:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  dns:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: kube-system }

# No images are published. Build them from deploy/containers, and push them to a registry of your own.
imagePullSecrets: []

# The name of a Secret with the tokens, the certificate and the access files, in place of the one that the chart
# generates. Set it for a tool that runs `helm template`, where each render would generate new ones.
existingSecret: ""

server:
  # The container image. Required.
  image: ""
  # The address in client.access. The default suits `kubectl port-forward`.
  clientAddress: 127.0.0.1:7411
  serviceType: ClusterIP
  storage:
    size: 20Gi
    # The storage class, or empty for the cluster's default. It must provide block volumes, because SQLite is unsafe
    # on a network file system.
    className: ""
  resources:
    requests: {cpu: 500m, memory: 512Mi}

worker:
  # The container image. Default: server.image.
  image: ""
  replicas: 1
  # The number of GPUs for each pod. With 0, workers train on their CPUs.
  gpus: 1
  # The extended resource that `gpus` counts. For a MIG instance, a name such as nvidia.com/mig-1g.10gb.
  gpuResource: nvidia.com/gpu
  # Usually "nvidia" on a cluster whose default container runtime is not NVIDIA's.
  runtimeClassName: ""
  cpus: 4
  memory: 8Gi
  # The number of concurrent trials on each device.
  slots: 1
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

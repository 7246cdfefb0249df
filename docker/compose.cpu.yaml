# Goes after compose.yaml on a machine that has no GPU.
services:
  worker:
    command: >-
      worker --server coordinator:7420 --device cpu --http 0.0.0.0:7422
      --tls-ca /run/secrets/ca.pem --token-file /run/secrets/worker.token
    deploy:
      resources:
        reservations:
          devices: !reset []

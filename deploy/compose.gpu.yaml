# Gives the daemon a GPU. It needs the NVIDIA Container Toolkit, and driver 580 or later.
services:
  hartley:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

# @package _global_
# Jobs on the running Ray cluster (or RAY_ADDRESS), else on a local one. Needs the extra `ray`.
defaults:
  - override /hydra/launcher: ray
hydra:
  launcher:
    ray:
      init:
        include_dashboard: false
      remote:
        num_cpus: ${threads}
        num_gpus: ${rtd3.gpus:${device}}  # one with device=cuda

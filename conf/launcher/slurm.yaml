# @package _global_
# A Slurm job array, through submitit. Needs the extra `slurm`.
defaults:
  - override /hydra/launcher: submitit_slurm
hydra:
  launcher:
    cpus_per_task: ${threads}
    gpus_per_node: ${rtd3.gpus:${device}}  # one with device=cuda
    mem_gb: 4  # per job
    timeout_min: 240  # per job; with resume=auto, the same command continues one that ran out

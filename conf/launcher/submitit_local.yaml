# @package _global_
# submitit without Slurm, to try a sweep out: it starts all jobs at once. Needs the extra `slurm`.
defaults:
  - override /hydra/launcher: submitit_local
hydra:
  launcher:
    timeout_min: 240  # per job

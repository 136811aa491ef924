# @package _global_
# As many jobs at once as this machine has cores for. Needs the extra `sweep`.
defaults:
  - override /hydra/launcher: joblib
hydra:
  launcher:
    n_jobs: ${rtd3.jobs_that_fit:${threads}}  # cores divided by threads per job
    batch_size: 1  # hand out one job at a time: they are long

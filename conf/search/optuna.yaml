# @package _global_
# Search for the settings with the best final return. Needs the extra `sweep`.
# An override fixes a key (algo.gamma=0.99) or adds one ('algo.noise=interval(0.1,0.5)').
defaults:
  - override /hydra/sweeper: optuna
hydra:
  sweeper:
    direction: maximize
    n_trials: 40  # jobs in all
    n_jobs: 2  # jobs per round; a parallel launcher runs them at once
    sampler:
      seed: 0  # so that a resumed search proposes the same trials
    params:
      algo.lr: tag(log, interval(3e-4, 1e-2))
      algo.tau: tag(log, interval(0.02, 0.4))
      algo.gamma: choice(0.95, 0.97, 0.99)
      algo.n_step: choice(1, 3, 5)
      model.hidden_size: choice(32, 64, 128)
      replay.sequence_length: choice(16, 32, 64)

# @package _global_
# Rock a weak car out of a valley; solved above 90. White noise averages out and never finds the
# goal, so the noise drifts.
env:
  id: MountainCarContinuous-v0
algo:
  gamma: 0.99
  noise: 0.5
  noise_correlation: 0.95
train:
  warmup_steps: 5000
eval:
  episodes: 10

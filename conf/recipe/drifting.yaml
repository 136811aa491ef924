# @package _global_
# For tasks that need a sustained push. White noise averages out, so this noise drifts.
algo:
  gamma: 0.99
  noise: 0.5
  noise_correlation: 0.95
train:
  warmup_steps: 5000

# @package _global_
algo:
  name: sac
model:
  stochastic: true

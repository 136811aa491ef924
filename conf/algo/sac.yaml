# @package _global_
defaults: [auto@algo, _self_]
algo:
  name: sac
model:
  stochastic: true

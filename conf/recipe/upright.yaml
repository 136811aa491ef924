# @package _global_
# With `hidden_positions` the walker keeps falling. This favours staying up over moving on.
defaults: [hidden_positions, _self_]
algo:
  gamma: 0.99
  final_gamma: 0.995
  n_step: 5
  pessimism: 1.0

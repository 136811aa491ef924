# @package _global_
# For bodies and arms that take a hundred thousand steps or more, whatever is hidden of them.
defaults: [wide, _self_]
model:
  core: chrono
  embedding_size: 32
algo:
  optimiser: soap
  prediction_weight: 0.0
  curiosity: 0.15  # else a body that is paid for staying up learns to stand still
  noise: 0.25
  averaging: 0.02
  anneal_steps: 500000
  final_lr: 1e-4
  final_gamma: 0.995
  final_noise: 0.1
replay:
  capacity: 200000
  batch_size: 32
  sequence_length: 8
  reread_every: 2000
  her_focus: 30  # with hindsight: chance rarely moves an object
train:
  slow_after: 40000

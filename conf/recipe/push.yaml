# @package _global_
# Hindsight for moving an object that chance rarely touches, with all of it in view.
defaults: [plain, _self_]
model:
  lstm: false  # nothing is hidden
  head_sizes: [128, 128, 128]
  layer_norm: true
algo:
  gamma: 0.95
  lr: 1e-3
  pessimism: 0.0
  target_noise: ${rtd3.td3_or_ddpg:0.1,0.0}
  action_penalty: 0.03
  noise: 0.4
replay:
  her: true
  her_focus: 30  # random actions move the block in one episode of twenty
train:
  warmup_steps: 15000
  updates_per_step: 0.25

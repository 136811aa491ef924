# @package _global_
# What bodies with many joints get by default, here for any task. Like all defaults, they still adapt.
model:
  head_sizes: ${rtd3.open:[128,128]}
  reward_head: ${rtd3.open:false}
  action_gain: ${rtd3.open:2.0}
algo:
  gamma: ${rtd3.open:0.98}
  tau: ${rtd3.open:0.1}
  lr: ${rtd3.open:2e-3}
  encoder_rate: ${rtd3.open:0.15}
  memory_decay: ${rtd3.open:1.0}
  trace_decay: ${rtd3.open:0.9}
  value_weighting: ${rtd3.open:false}
  target_noise: ${rtd3.td3_or_ddpg:0.1,0.0}
  smoothness: ${rtd3.open:0.0}
  calm_episodes: ${rtd3.open:0.0}
  averaging: ${rtd3.open:0.02}
  anneal_steps: ${rtd3.open:800000}
  final_lr: ${rtd3.open:1e-4}
  final_gamma: ${rtd3.open:0.995}
  final_noise: ${rtd3.open:0.1}
  dynamics_weight: ${rtd3.open:1.0}
  pessimism: ${rtd3.open:0.5}
  action_penalty: ${rtd3.open:0.003}
  noise: ${rtd3.open:0.25}
  pushes: ${rtd3.open:0.0}
  curiosity: ${rtd3.open:0.15}
replay:
  capacity: ${rtd3.open:200000}
  batch_size: ${rtd3.open:32}
  sequence_length: ${rtd3.open:8}
  reread_every: ${rtd3.open:2000}
train:
  warmup_steps: ${rtd3.open:4000}
  slow_after: ${rtd3.open:25000}

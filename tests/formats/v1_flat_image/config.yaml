env:
  id: tests.support.masked:first_release
  kwargs: {}
  wrappers: []
  max_episode_steps: null
  keep: null
  num_envs: 1
  single_instance: false
model:
  lstm: true
  core: lstm
  hidden_size: 4
  layers: 1
  embedding_size: 3
  head_sizes:
  - 4
  initial_state: zeros
  shared_encoder: true
  prev_action: true
  prev_reward: false
  obs_difference: true
  obs_averages: []
  layer_norm: false
  action_gain: 1.0
algo:
  name: r2d2
  gamma: 0.98
  tau: 0.05
  lr: 0.003
  n_step: 3
  prediction_weight: 1.0
  dynamics_weight: 0.0
  critics: 2
  pessimism: 1.0
  policy_delay: 2
  target_noise: 0.2
  target_noise_clip: 0.5
  action_penalty: 0.0
  noise: 0.2
  noise_correlation: 0.0
  target_every: 5
  epsilon: 0.4
  epsilon_ladder: 7.0
  anneal_steps: null
  final_lr: null
  final_gamma: null
  final_noise: null
replay:
  capacity: 100
  batch_size: 2
  sequence_length: 4
  burn_in: 4
  stored_state: true
  refresh_state: false
  prioritized: false
  priority_exponent: 0.9
  priority_max_share: 0.9
  importance_exponent: 0.6
  her: false
  her_strategy: future
  her_fraction: 0.8
  her_focus: 1.0
train:
  steps: 40
  warmup_steps: 20
  updates_per_step: 0.5
  target_return: null
  log_every: 250
eval:
  every: 20
  episodes: 1
  seed: 10000
  max_steps: 15
  env_kwargs: {}
  workers: 1
  backend: process
  wipe_state: false
  video: null
checkpoint:
  every: null
seed: 0
device: cpu
threads: 1
resume: null
run: null
out: null
overwrite: false

defaults: [auto, _self_]
name: ddpg
critics: 1
policy_delay: 1
target_noise: 0.0

# Where two values stand, the second is ddpg's.
name: auto  # auto is td3 for Box actions and r2d2 for Discrete ones
gamma: 0.98  # discount; the agent looks about 1 / (1 - gamma) steps ahead
tau: 0.05  # Polyak rate of the target networks
lr: 3e-3  # Adam's learning rate
n_step: 3  # rewards summed before the target bootstraps
prediction_weight: 1.0  # weight of the loss for predicting the reward and next observation; 0 is off
dynamics_weight: 0.0  # td3, ddpg: the same, predicted from the critics' last hidden layer
critics: ${rtd3.td3_or_ddpg:2,1}  # td3: the number of critics
pessimism: 1.0  # td3: the target is their minimum at 1, their mean at 0, and a blend in between
policy_delay: ${rtd3.td3_or_ddpg:2,1}  # td3: critic updates per actor and Polyak update
target_noise: ${rtd3.td3_or_ddpg:0.2,0.0}  # td3: deviation of the noise on the target action, where actions span [-1, 1]
target_noise_clip: 0.5  # td3: that noise is clipped to this size
action_penalty: 0.0  # td3, ddpg: weight of the actor's squared output before its tanh
noise: 0.2  # td3, ddpg: deviation of the exploration noise, in the same units
noise_correlation: 0.0  # td3, ddpg: 0 is white noise; near 1 it drifts (Ornstein-Uhlenbeck)
target_every: 5  # r2d2: updates per Polyak step
epsilon: 0.4  # r2d2: share of random actions on the ladder's top rung
epsilon_ladder: 7.0  # r2d2: the bottom rung is epsilon ** (1 + epsilon_ladder)
anneal_steps: null  # steps over which settings move in a line to their final values; null is off
final_lr: null  # where algo.lr ends; null keeps it constant
final_gamma: null  # where algo.gamma ends
final_noise: null  # td3, ddpg: where algo.noise ends

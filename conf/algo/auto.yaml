# Where two values stand, the second is ddpg's.
name: auto  # auto is td3 for continuous actions, r2d2 for discrete ones, and hybrid for a mix
gamma: ${rtd3.measured:0.98}  # discount; the agent looks about 1 / (1 - gamma) steps ahead
tau: ${rtd3.measured:0.05}  # Polyak rate of the target networks
lr: ${rtd3.measured:3e-3}  # learning rate
optimiser: adam  # adam, or soap, which takes longer for an update and learns more from it
n_step: ${rtd3.measured:3}  # rewards summed before the target bootstraps
prediction_weight: ${rtd3.measured:1.0}  # weight of the loss for predicting the reward and next observation; 0 is off
dynamics_weight: 0.0  # with an actor: the same, predicted from the critics' last hidden layer
privileged_weight: 1.0  # weight of the loss for telling env.privileged from the history
critics: ${rtd3.td3_or_ddpg:2,1}  # with an actor: the number of critics
pessimism: ${rtd3.measured:1.0}  # the target is their minimum at 1, their mean at 0, and a blend in between
policy_delay: ${rtd3.td3_or_ddpg:2,1}  # critic updates per actor and Polyak update
target_noise: ${rtd3.td3_or_ddpg:0.2,0.0}  # deviation of the noise on the target action, where actions span [-1, 1]
target_noise_clip: 0.5  # that noise is clipped to this size
action_penalty: ${rtd3.measured:0.0}  # weight of the actor's squared output before its tanh
noise: ${rtd3.measured:0.2}  # deviation of the exploration noise on continuous actions, in the same units; sac learns its own
noise_correlation: ${rtd3.measured:0.0}  # 0 is white noise; near 1 it drifts (Ornstein-Uhlenbeck)
target_every: 5  # r2d2: updates per Polyak step
epsilon: ${rtd3.measured:0.4}  # r2d2, hybrid: share of random choices on the ladder's top rung
epsilon_ladder: 7.0  # r2d2, hybrid: the bottom rung is epsilon ** (1 + epsilon_ladder)
pushes: ${rtd3.measured:0.0}  # share of the steps in which a random action is held for a while
curiosity: 0.0  # bonus for a step whose outcome the critics mispredict; it needs algo.dynamics_weight
curiosity_steps: 200000  # steps over which that bonus fades to nothing
averaging: ${rtd3.measured:0.0}  # the saved policy averages the weights over this share of the updates so far
anneal_steps: ${rtd3.measured:null}  # steps over which settings move in a line to their final values; null is off
final_lr: ${rtd3.measured:null}  # where algo.lr ends; null keeps it constant
final_gamma: ${rtd3.measured:null}  # where algo.gamma ends
final_noise: ${rtd3.measured:null}  # where algo.noise ends

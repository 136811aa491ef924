# Every setting's default. A run may depart from an `rtd3.open` one, unless somebody sets the key.
# Each entry of this list goes on top of those before it.
defaults:
  - _self_
  - rtd3_run: null  # the settings of the run that a command resumes or reads
  - model: null
  - replay: null
  - algo: null
  - tracker: null
  - recipe: default
  # Optional, so that a name with no preset is taken for an environment's id. Last, so that a
  # preset can pick a recipe, and set any key over it.
  - optional env: pendulum_p
  - optional launcher: null
  - optional search: null

env:
  id: ${hydra:runtime.choices.env}  # a Gymnasium id, module:Id-v0, module:Class or module:function
  kwargs: {}  # constructor arguments: +env.kwargs.NAME=VALUE
  wrappers: []  # innermost first; each is module:Class or {id: module:Class, kwargs: {...}}
  reset_options: {}  # passed to reset(options=...): +env.reset_options.NAME=VALUE
  max_episode_steps: null  # a time limit; null keeps the environment's own
  keep: null  # observation indices or Dict keys that the agent sees; null is all
  missing: []  # the values that mean "no reading", such as [nan,-9999]
  privileged: null  # observation indices or Dict keys that only the critics see
  applied_action: null  # the key in info that holds the action which was really carried out
  num_envs: 1  # copies that collect side by side, each with its own state and noise
  single_instance: false  # only one copy may exist, perhaps a real plant: evaluate on it between training episodes
  backend: inline  # where the copies run: inline (in the training process), process or ray
  timeout: null  # seconds after which a silent worker counts as hanging; null follows its steps

model:
  lstm: true  # false is the baseline without memory: it sees the current observation alone
  core: ${rtd3.open:lstm+lru}  # lstm, chrono, gru, lru, lstm+lru, or module:Class for your own
  hidden_size: 64  # units of the core
  layers: 1  # stacked layers of the core
  embedding_size: 32  # width of the layer before the core
  head_sizes: ${rtd3.open:[64,64]}  # hidden layers of the actor and of each critic
  initial_state: zeros  # zeros (or what your core declares), or learned
  shared_encoder: true  # one encoder, trained by the critics; false gives the actor its own
  prev_action: true  # feed the previous action to the encoder
  prev_reward: false  # feed the previous reward; a deployed policy must then be given it
  obs_difference: true  # feed the change since the last observation, scaled by its own statistics
  obs_averages: []  # also feed running averages of the observation, over about this many steps each
  layer_norm: ${rtd3.open:true}  # LayerNorm in the hidden layers of the actor and the critics
  reward_head: ${rtd3.open:true}  # a value is the step's expected reward, learnt on its own, plus the rest
  action_gain: ${rtd3.open:5.0}  # the critics read the action times this
  effect_size: ${rtd3.open:32}  # width of the model of what an action does, which the critics read; 0 is off
  image_features: 32  # numbers that a stem makes of each image
  stochastic: false  # the actor learns the deviations with which it explores; algo=sac sets it

algo:
  # Where two values stand, the second is ddpg's.
  name: auto  # auto is td3 for continuous actions, r2d2 for discrete ones, and hybrid for a mix
  gamma: ${rtd3.open:null}  # discount, for a horizon of 1 / (1 - gamma) steps; null follows the episodes' lengths
  tau: ${rtd3.open:0.2}  # Polyak rate of the target networks
  lr: ${rtd3.open:3e-3}  # learning rate
  encoder_rate: ${rtd3.open:1.0}  # the encoder, which holds the memory, learns at this share of that rate
  memory_decay: ${rtd3.open:0.0}  # with an actor: weight decay on what the heads read of the memory; it fades over 200,000 steps
  optimiser: ${rtd3.open:soap}  # adam, or soap, which takes longer for an update and learns more from it
  n_step: ${rtd3.open:1}  # rewards summed before the target bootstraps
  trace_decay: ${rtd3.open:null}  # lambda: the share of a target that follows the window's later steps; null follows the horizon
  value_weighting: ${rtd3.open:true}  # a step counts for less, the farther its value lies below the median
  prediction_weight: ${rtd3.open:0.5}  # weight of the loss for predicting the reward and next observation; 0 is off
  dynamics_weight: ${rtd3.open:0.0}  # with an actor: the same, predicted from the critics' last hidden layer
  critics: ${rtd3.td3_or_ddpg:2,1}  # with an actor: the number of critics
  pessimism: ${rtd3.open:0.3}  # the target is their minimum at 1, their mean at 0, and a blend in between
  policy_delay: ${rtd3.td3_or_ddpg:2,1}  # critic updates per actor and Polyak update
  target_noise: ${rtd3.open:${rtd3.td3_or_ddpg:0.2,0.0}}  # deviation of the noise on the target action, where actions span [-1, 1]
  target_noise_clip: 0.5  # that noise is clipped to this size
  action_penalty: ${rtd3.open:0.0003}  # weight of the actor's squared output before its tanh
  smoothness: ${rtd3.open:1.0}  # how much a change of a continuous action must gain to be made; 0 is off
  noise: ${rtd3.open:0.3}  # deviation of the exploration noise on continuous actions, in the same units; sac learns its own
  calm_episodes: ${rtd3.open:0.5}  # share of the training episodes that have a tenth of that noise
  epsilon: ${rtd3.open:0.4}  # r2d2, hybrid: share of random choices on the ladder's top rung
  epsilon_ladder: 7.0  # r2d2, hybrid: the bottom rung is epsilon ** (1 + epsilon_ladder)
  pushes: ${rtd3.open:0.12}  # ez-greedy: share of the first steps in which a random action is held for a while
  curiosity: ${rtd3.open:0.0}  # bonus for a step whose outcome the critics mispredict; it needs algo.dynamics_weight
  averaging: ${rtd3.open:0.03}  # the saved policy averages the weights over this share of the updates so far
  anneal_steps: ${rtd3.open:60000}  # steps over which settings move in a line to their final values; null is off
  final_lr: ${rtd3.open:4e-4}  # where algo.lr ends; null keeps it constant
  final_gamma: ${rtd3.open:null}  # where algo.gamma ends
  final_noise: ${rtd3.open:null}  # where algo.noise ends

replay:
  capacity: ${rtd3.open:400000}  # steps kept; an episode's last observation counts as one
  batch_size: ${rtd3.open:16}  # windows per update; more, where episodes are much shorter than one
  sequence_length: ${rtd3.open:32}  # trained steps per window
  burn_in: ${rtd3.open:0}  # steps read without gradient before the trained ones
  stored_state: true  # start a window from the state that the agent had there
  refresh_state: ${rtd3.open:true}  # an update replaces the stored state at each window's end with its own
  reread_every: ${rtd3.open:500}  # state refresh: updates after which all stored states are computed anew; 0 is never
  prioritized: false  # sample windows by their TD error
  priority_exponent: 0.9  # 0 is uniform; 1 is in proportion to the priority
  importance_exponent: 0.6  # how fully the loss corrects for prioritised sampling
  her: false  # hindsight replay, for environments with goals
  her_fraction: 0.8  # share of the trained steps that get a new goal
  her_focus: ${rtd3.open:30.0}  # sample episodes that move the achieved goal this many times as often, and seek them while they are rare; 1 is off

data:
  controller: null  # module:function or module:Class, which acts in the warm-up in place of chance
  correction: null  # the controller stays in charge, and the policy moves its action by at most this share of the range
  noise: 0.05  # on the controller's actions, which span [-1, 1]; for a choice, its share of random ones
  dataset: null  # recorded episodes: a Minari dataset's folder or id
  share: 0.5  # of each batch that recorded episodes feed
  leash: ${rtd3.open:null}  # behaviour cloning: about how far the policy's actions may stray from those in the replay
  leash_steps: 1000  # steps in which that distance doubles, while the policy does as well as the controller or the log

train:
  steps: 20000  # environment steps, over all copies
  offline_updates: ${rtd3.open:0}  # updates on recorded episodes before the first step; with records, 2,000 unless the run learns a correction
  warmup_steps: ${rtd3.open:1000}  # first steps, taken by a controller, a policy that has learnt, or else by chance
  warmup_updates: ${rtd3.open:0}  # updates within the warm-up, to learn from whoever acts there
  updates_per_step: ${rtd3.open:0.5}  # the replay ratio; may be a fraction
  slow_after: ${rtd3.open:1000}  # steps of learning after which that ratio falls, by half for four times as many
  overlap: false  # workers, or an Agent, collect while the learner learns; such a run cannot be repeated bit for bit
  limits: {}  # the most that a number in info may be, as a mean over an episode: +train.limits.KEY=VALUE
  target_return: null  # stop once an evaluation's mean return reaches this
  log_every: 250  # steps between points in TensorBoard

eval:
  every: 2000  # steps between evaluations in training; 0 is off
  episodes: 5  # episodes per evaluation
  seed: 10000  # episode i resets with eval.seed + i
  max_steps: null  # cut an episode after this many steps and mark it truncated
  env_kwargs: {}  # constructor arguments that replace env.kwargs in evaluation
  reset_options: {}  # options that replace env.reset_options in evaluation
  vary: {}  # the report and rtd3 eval also play each of these values of an argument: +eval.vary.NAME=[A,B,C]
  metric: return  # what picks best.pt: return, success or info/KEY; a leading - minimises
  playoffs: null  # paired comparison: further rounds of episodes that settle a close contest for best.pt; null is 3, or 0 on a single instance
  workers: 1  # rtd3 eval: episodes that run at once
  backend: process  # rtd3 eval: process or ray
  wipe_state: false  # rtd3 eval: forget everything at each step, to see what memory is worth
  video: null  # rtd3 eval: a .mp4 or .gif file for the first episode
  dataset: null  # rtd3 eval: a new folder for the episodes, as a Minari dataset

checkpoint:
  every: null  # steps between saves of last.pt; null paces them by time; 0 is start and end only

tracker:
  name: null  # mlflow or wandb, beside TensorBoard; set it with tracker=NAME
  project: rtd3  # MLflow's experiment, or the project in Weights & Biases

callbacks: []  # each is module:Class or {id: module:Class, kwargs: {...}}
seed: 0  # seeds the weights, the noise, the sampling and the training episodes
device: cpu  # where updates run and the replay lives: cpu, cuda, cuda:N or auto
threads: 1  # torch threads; more help with images, and not with networks of up to 256 units
init: null  # a run or checkpoint whose weights and scales start this one
resume: null  # a run to continue; auto continues the job's own folder if it holds a run
run: null  # rtd3 eval, export and report: what to read
out: null  # rtd3 eval, export and report: where to write
overwrite: false  # rtd3 eval: replace a file that holds other episodes

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  output_subdir: null
  job:
    name: rtd3
  job_logging:
    handlers:
      file: {delay: true}
    root:
      handlers: [console]

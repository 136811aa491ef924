defaults:
  - _self_
  - model: default
  - replay: default
  - algo: auto
  - tracker: none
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
  max_episode_steps: null  # a time limit; null keeps the environment's own
  keep: null  # observation indices or Dict keys that the agent sees; null is all
  privileged: null  # observation indices or Dict keys that only the critics see
  applied_action: null  # the key in info that holds the action which was really carried out
  num_envs: 1  # copies that collect side by side, each with its own state and noise
  single_instance: false  # only one copy may exist: evaluate on it between training episodes
  backend: inline  # where the copies run: inline (in the training process), process or ray
  timeout: null  # seconds after which a silent worker counts as hanging; null follows its steps

data:
  controller: null  # module:function or module:Class, which acts in the warm-up in place of chance
  noise: 0.05  # on the controller's actions, which span [-1, 1]; for a choice, its share of random ones
  dataset: null  # recorded episodes: a Minari dataset's folder or id
  share: 0.5  # of each batch that recorded episodes feed
  leash: ${rtd3.measured:null}  # about how far the policy's actions may stray from those in the replay
  leash_steps: 1000  # steps after the warm-up in which that distance doubles

train:
  steps: 20000  # environment steps, over all copies
  offline_updates: ${rtd3.measured:0}  # updates on recorded episodes before the first step
  warmup_steps: ${rtd3.measured:1000}  # first steps, taken by a controller, a policy that has learnt, or else by chance
  warmup_updates: ${rtd3.measured:0}  # updates within the warm-up, to learn from whoever acts there
  updates_per_step: ${rtd3.measured:0.5}  # the replay ratio; may be a fraction
  slow_after: ${rtd3.measured:null}  # steps of learning after which that ratio falls, by half for four times as many
  overlap: false  # workers collect while the learner learns; such a run cannot be repeated bit for bit
  target_return: null  # stop once an evaluation's mean return reaches this
  log_every: 250  # steps between points in TensorBoard

eval:
  every: 2000  # steps between evaluations in training; 0 is off
  episodes: 5  # episodes per evaluation
  seed: 10000  # episode i resets with eval.seed + i
  max_steps: null  # cut an episode after this many steps and mark it truncated
  env_kwargs: {}  # constructor arguments that replace env.kwargs in evaluation
  metric: return  # what picks best.pt: return, success or info/KEY; a leading - minimises
  playoffs: null  # further rounds of episodes that settle a close contest for best.pt; null is 3, or 0 on a single instance
  workers: 1  # rtd3 eval: episodes that run at once
  backend: process  # rtd3 eval: process or ray
  wipe_state: false  # rtd3 eval: forget everything at each step, to see what memory is worth
  video: null  # rtd3 eval: a .mp4 or .gif file for the first episode
  dataset: null  # rtd3 eval: a new folder for the episodes, as a Minari dataset

checkpoint:
  every: null  # steps between saves of last.pt; null paces them by time; 0 is start and end only

callbacks: []  # each is module:Class or {id: module:Class, kwargs: {...}}
seed: 0  # seeds the weights, the noise, the sampling and the training episodes
device: cpu  # where updates run and the replay lives: cpu, cuda, cuda:N or auto
threads: 1  # torch threads; the default networks gain nothing from more, layers of 256 a little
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

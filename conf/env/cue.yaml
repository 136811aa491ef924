# @package _global_
# A cue is shown once and asked for 10 steps later. Without memory, the success rate is one half.
env:
  id: rtd3.envs.probes:Cue
  kwargs: {delay: 10}
train:
  steps: 5000
eval:
  every: 1000
  episodes: 100

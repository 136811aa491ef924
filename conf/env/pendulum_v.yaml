# @package _global_
# The pendulum with its angle hidden.
defaults: [pendulum, _self_]
env:
  keep: [2]

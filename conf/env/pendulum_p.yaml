# @package _global_
# The pendulum with its velocity hidden.
defaults: [pendulum, _self_]
env:
  keep: [0, 1]

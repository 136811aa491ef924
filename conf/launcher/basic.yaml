# @package _global_
# One job after the other.
defaults:
  - override /hydra/launcher: basic

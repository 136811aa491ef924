# @package _global_
# Rock a weak car out of a valley; solved above 90.
env:
  id: MountainCarContinuous-v0
eval:
  episodes: 10

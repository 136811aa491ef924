# @package _global_
# Swing a pendulum up and hold it. Fully observed; solved above a return of -200.
env:
  id: Pendulum-v1
eval:
  every: 1000
  episodes: 20

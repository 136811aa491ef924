# @package _global_
# For 500,000 steps of a body whose positions are hidden.
defaults: [hidden_velocities, _self_]
model:
  obs_averages: [5, 20, 100]  # a velocity's averages stand in for its position

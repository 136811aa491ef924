# @package _global_
# Training surveys the task, and takes `motion` or `recall` for each setting that nobody has given.
defaults: [_self_]

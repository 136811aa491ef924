# @package _global_
# For goals whose reward is too sparse to learn from as it is paid.
replay:
  her: true

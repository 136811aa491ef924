# @package _global_
# The values in config.yaml as they stand.
defaults: [_self_]

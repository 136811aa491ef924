# @package _global_
# The values in config.yaml as they stand, and no survey.
defaults: [_self_]

# @package _global_
# The values in conf/model, conf/algo and conf/replay as they stand, and no survey.
defaults: [_self_]

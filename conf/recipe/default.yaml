# @package _global_
# The defaults in conf/model, conf/algo and conf/replay, as they stand.
defaults: [_self_]

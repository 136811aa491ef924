defaults: [auto, _self_]
name: ddpg

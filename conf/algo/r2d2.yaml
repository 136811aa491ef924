defaults: [auto, _self_]
name: r2d2

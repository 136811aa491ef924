defaults: [auto, _self_]
name: td3

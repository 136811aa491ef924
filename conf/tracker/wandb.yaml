# Needs the extra `wandb`.
defaults: [none, _self_]
name: wandb

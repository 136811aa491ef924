# Needs the extra `wandb`.
name: wandb

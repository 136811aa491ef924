# Needs the extra `mlflow`.
defaults: [none, _self_]
name: mlflow

# Needs the extra `mlflow`.
name: mlflow

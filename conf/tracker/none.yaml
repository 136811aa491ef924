name: null  # mlflow or wandb, beside TensorBoard; set it with tracker=NAME
project: rtd3  # MLflow's experiment, or the project in Weights & Biases

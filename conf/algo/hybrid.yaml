name: hybrid

"""The stateful policy, its evaluation, and ONNX export and runtime."""

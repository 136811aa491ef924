"""The ONNX file: writing it, checking it, and acting with it."""

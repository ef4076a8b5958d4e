"""Small tools that know nothing of ONNX Runtime."""

"""The ONNX worker. Nothing here imports PyTorch."""

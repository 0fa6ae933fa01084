"""Runtimes that execute a model's ONNX files. Each is imported only when it is chosen."""

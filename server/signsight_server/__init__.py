"""The gRPC server: streams, batching, metrics and health."""

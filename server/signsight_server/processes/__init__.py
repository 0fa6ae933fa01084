"""Several processes that serve as one: one port, one /metrics, one health check, one reload."""

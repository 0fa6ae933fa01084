"""The cascade on a CPU. Each runtime is imported only when it is chosen."""

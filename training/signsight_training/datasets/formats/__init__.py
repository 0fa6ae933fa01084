"""One reader for each way of storing labels. Each returns None for a dataset of another kind."""

"""Calls to a server, and what keeps them going when it is lost."""

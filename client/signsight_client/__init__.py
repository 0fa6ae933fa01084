"""Sources, the connection to a server, and what is made of its answers."""

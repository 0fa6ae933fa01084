"""Load generation, peers and reports."""

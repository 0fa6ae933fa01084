"""Decodes the streams' video packets."""

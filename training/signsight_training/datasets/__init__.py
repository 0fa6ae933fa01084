"""Readers for labelled pictures. They never write into a dataset."""

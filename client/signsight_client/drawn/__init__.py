"""A drive past signs that the project draws itself, with known boxes."""

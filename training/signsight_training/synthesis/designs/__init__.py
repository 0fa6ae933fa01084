"""Signs composed afresh from a frame, a pictogram and lettering, as countries paint them."""

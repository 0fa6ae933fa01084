"""Files, folders, URLs and cameras, as frames."""

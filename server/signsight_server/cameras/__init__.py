"""`WatchCamera`: the server follows a camera's drive, as `signsight detect` does."""

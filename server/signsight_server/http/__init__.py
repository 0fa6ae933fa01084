"""`--http-port`: single pictures and the list of cameras, for curl and for a browser."""

"""Pictures and video: decoding, checking, resampling and encoding."""

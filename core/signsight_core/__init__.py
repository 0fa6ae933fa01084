"""What every package shares: value types, errors, media, and the machine."""

VERSION = "0.1.0"

"""Where a sign itself stands, from its growth and bearing against the vehicle's path."""

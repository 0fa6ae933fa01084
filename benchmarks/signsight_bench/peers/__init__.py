"""Times stock detectors on the same frames as SignSight."""

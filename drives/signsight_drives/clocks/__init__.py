"""When each clip was filmed in UTC, from all the evidence that there is."""

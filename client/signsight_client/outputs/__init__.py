"""What is written of a job's results: lines, maps, overlays and pages."""

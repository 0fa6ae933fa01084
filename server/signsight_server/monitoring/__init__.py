"""What operators scrape and probe."""

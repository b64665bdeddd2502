"""A run's results as one page that works offline."""

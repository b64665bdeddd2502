"""Late fixes: what is kept so that they can be judged, and judging them."""

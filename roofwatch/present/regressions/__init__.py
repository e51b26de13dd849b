"""Documents about comparisons and histories."""

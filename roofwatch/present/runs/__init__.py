"""Documents about runs and their findings."""

"""Is it different, and where is the step? Arrays go in and numbers come out."""

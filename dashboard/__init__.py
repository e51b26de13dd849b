"""Where logs and predictions meet: analysis, pages, commands and routes."""

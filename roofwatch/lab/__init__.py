"""Stored logs: their cache, the user's data, histories and comparisons."""

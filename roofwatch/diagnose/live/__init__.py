"""Watched servers over time: their speed as a share of the expected, and their alerts."""

"""Runs that differ only in their settings: which is best, and what to try next."""

"""Estimates without a log."""

"""Compares two sets of measurements."""

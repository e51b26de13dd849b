"""Follows servers' logs and metrics."""

"""Judges runs: single measurements of prefill and decode."""

"""Load tests and servers' logs."""

"""Load tests and servers' logs, beside the prediction under load."""

"""A server under load: continuous batching, calibrated on published load tests."""

"""Model, quantisation, device and workload to time. Knows no logs."""

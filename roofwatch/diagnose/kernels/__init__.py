"""Kernel timings as benchmarks, sweeps and profiles, and the rules that judge them."""

"""Documents about kernel benchmarks and profiles."""

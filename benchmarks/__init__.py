"""Speed, memory and accuracy, measured. docs/performance.md has the figures."""

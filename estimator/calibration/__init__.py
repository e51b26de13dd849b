"""The expected speed: what healthy runs reach, fitted to published speeds."""

"""The DuckDB file: schema, locking, writing and reading."""

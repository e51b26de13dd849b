"""Log text to records to DuckDB. Knows no physics."""

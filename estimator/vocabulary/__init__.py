"""The names that logs and predictions share. It holds no physics, so `ingest` may import it."""

"""Documents about logs as they arrive and as they are stored."""

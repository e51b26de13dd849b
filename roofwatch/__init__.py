"""Says how fast LLM inference ran, how fast it should have, and what to change."""

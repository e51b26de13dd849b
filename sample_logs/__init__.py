"""Real logs that an empty store offers. README.md credits them."""

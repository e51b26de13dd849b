"""The roofwatch command."""

"""Runs beside their predictions, as arrays, and what the rules make of them."""

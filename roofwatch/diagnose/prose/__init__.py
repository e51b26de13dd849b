"""Resolves the names that people mention around their figures. All that it finds is a guess."""

"""Altair charts, shared by the pages and the report."""

"""Identifies, predicts and judges records. Nothing here opens a file or a database."""

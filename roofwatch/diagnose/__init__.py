"""Identifies, predicts and judges records. Nothing here opens a log or a database."""

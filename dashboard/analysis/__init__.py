"""Identifies, predicts, diagnoses and compares. Imports no Streamlit."""

"""The Streamlit pages and the HTTP routes."""

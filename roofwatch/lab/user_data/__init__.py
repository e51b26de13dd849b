"""What users add to the store: their devices, models and aliases, triage and saved views."""

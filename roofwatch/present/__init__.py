"""What each view says, as a document, and its rendering. Runs no SQL."""

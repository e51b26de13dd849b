"""What follows from the store, kept so that it is worked out once."""

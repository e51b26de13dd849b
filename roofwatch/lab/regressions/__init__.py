"""Did it get slower, and when? The steps and alerts of a history."""

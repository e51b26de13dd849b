"""Did it get slower, and when? Comparisons of two sides, and steps in a history."""

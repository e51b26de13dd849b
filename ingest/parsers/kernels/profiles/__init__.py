"""Per-operator profiles, whose rows are summed so that none holds another."""

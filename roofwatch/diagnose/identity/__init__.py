"""What ran where: the names in a log, matched to the catalog."""

"""Documents about estimates and the catalog."""

"""What is known: the snapshot of a target, the report on it, and the catalog."""

"""Which file would be loaded, and why."""

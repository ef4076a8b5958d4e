"""Windows: its loader and its processes."""

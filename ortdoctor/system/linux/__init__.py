"""Linux: its loader and its processes."""

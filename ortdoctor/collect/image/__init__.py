"""Container images, read with no container engine."""

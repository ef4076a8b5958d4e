"""`fix`: rehearses a plan on a copy, and carries it out on the real environment."""

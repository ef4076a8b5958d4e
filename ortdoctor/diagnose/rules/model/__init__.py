"""Faults of the user's model, and the search for them."""

"""A Python interpreter or environment."""

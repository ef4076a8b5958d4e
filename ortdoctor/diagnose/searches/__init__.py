"""Searches that belong to no one rule."""

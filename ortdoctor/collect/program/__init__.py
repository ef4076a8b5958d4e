"""Runs the user's own program, and records what it did."""

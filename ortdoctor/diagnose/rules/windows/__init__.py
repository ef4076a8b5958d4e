"""Faults that only Windows has."""

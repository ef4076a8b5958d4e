"""Faults of a Python environment: its ORT packages, NumPy and other modules."""

"""Faults of the driver and the device."""

"""NVIDIA's driver, devices and libraries."""

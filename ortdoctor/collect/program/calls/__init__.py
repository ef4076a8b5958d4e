"""Follows a program's calls to ORT's C API. Only `linux.py` depends on the operating system."""

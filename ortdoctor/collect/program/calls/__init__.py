"""Follows a program's calls to ORT's C API. Only the files named linux know a system."""

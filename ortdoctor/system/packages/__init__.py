"""Copies of a Python environment, and the installers that change one."""

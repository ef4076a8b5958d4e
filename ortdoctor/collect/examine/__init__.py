"""Reads a program that the doctor did not start: a live process, a core or a minidump."""

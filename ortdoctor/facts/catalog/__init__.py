"""Data, not code: providers, version tables and error codes, each with its source."""

"""Files and libraries that are damaged, missing or do not go together."""

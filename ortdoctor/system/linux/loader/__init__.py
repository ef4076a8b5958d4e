"""A model of glibc's loader."""

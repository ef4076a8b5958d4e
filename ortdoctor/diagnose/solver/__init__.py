"""Chooses every version that a fix names. It loads `packaging`, so import it only when needed."""

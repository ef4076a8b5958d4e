"""What a check is told, from flags, from pyproject.toml or from Python."""

"""The user's model: its file, its inputs and its runs."""

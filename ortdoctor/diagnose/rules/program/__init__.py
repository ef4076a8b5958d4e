"""What `run` saw the user's own program do."""

"""What only a Windows target has."""

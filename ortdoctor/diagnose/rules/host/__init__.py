"""What the machine, its C library or a sandbox denies a sound install."""

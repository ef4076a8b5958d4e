"""Files, binaries, loaders and processes, as each operating system has them."""

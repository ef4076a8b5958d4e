"""What is particular to macOS. All of it reads files, so it works from any host."""

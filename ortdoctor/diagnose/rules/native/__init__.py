"""How a native application links, finds and lays out ORT."""

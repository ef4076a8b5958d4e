"""Takes names and credentials out of a snapshot, so that what is rendered from it can be posted."""

"""What is written: a file for each format, bundles, and redaction."""

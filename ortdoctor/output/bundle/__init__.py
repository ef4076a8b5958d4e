"""Support bundles, and what differs between two snapshots. docs/bundles.md has the format."""

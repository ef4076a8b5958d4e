"""Pure functions from a snapshot to findings, in a package per subject and a file per family."""

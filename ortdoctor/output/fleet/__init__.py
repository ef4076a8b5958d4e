"""Many reports at once: their causes, and what sets the failing machines apart."""

"""Programs that run in a child, under the target's CPython 3.8+. They never import ortdoctor."""

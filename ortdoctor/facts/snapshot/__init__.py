"""The facts, as frozen dataclasses that round-trip through JSON.

`None` means "not collected", an empty value means "looked, and there is none". Rules stay silent
on the first, and `Snapshot.gaps` gives the reason. Paths are strings in the target's own spelling.
A new field needs a default, so that stored snapshots still open.
"""

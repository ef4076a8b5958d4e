"""The steps that fill a snapshot, with a package for each kind of target. They import no rule."""

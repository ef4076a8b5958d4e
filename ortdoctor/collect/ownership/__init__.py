"""Follows a failure to the files that it touched, and holds each against its owner's record."""

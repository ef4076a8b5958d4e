"""Findings that rest on how a probe ended, whatever the install holds."""

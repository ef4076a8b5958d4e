"""Measures ORT's packages, for the table of releases in ortdoctor/facts/catalog/data."""

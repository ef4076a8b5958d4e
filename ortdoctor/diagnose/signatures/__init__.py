"""Diagnoses text that people paste, with the finding codes and the catalog of the rules."""

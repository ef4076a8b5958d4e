"""The only loop: collect, diagnose, run the trials that the diagnosis asks for, and repeat."""

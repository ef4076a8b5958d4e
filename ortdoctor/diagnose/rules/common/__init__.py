"""Questions, wording and fixes that every family of rules uses. No rule is declared here."""

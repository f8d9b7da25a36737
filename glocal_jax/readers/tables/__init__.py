"""A user's own records: tables and JSON."""

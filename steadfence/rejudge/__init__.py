"""Judges kept fixes again, and writes the records by which the new visits take the place of the old."""

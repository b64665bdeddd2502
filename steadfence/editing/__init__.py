"""Checks and plans changes to what is in force, and says what they would do."""

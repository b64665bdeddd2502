"""Fences: reading one, and knowing which versions of all of them were in force when."""

"""Keeps tables of visits, stops and trips in PostgreSQL equal to the history."""

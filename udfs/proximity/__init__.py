"""Linked people, and when they are near each other."""

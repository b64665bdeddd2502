"""Thin adapters between the job's Java operator and the logic."""

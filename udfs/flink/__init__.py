"""Thin adapters between Flink and the logic, and the workarounds that Flink needs."""

"""Delivers alerts and the breaker's records over HTTP: at least once, and in order for each key."""

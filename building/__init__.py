"""Compiles the logic with mypyc. Nothing here is needed once the package is installed."""

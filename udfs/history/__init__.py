"""A device's past: the fixes that are kept, what was published of them, and judging them again."""

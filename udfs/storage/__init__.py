"""A key's stored bytes, its pages and its timer, apart from any runtime."""

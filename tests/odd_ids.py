"""Ids that admission lets through, and that a crossing between Java and Python, or a split into lines, might spoil."""

from itertools import pairwise

ODD_IDS = [
    "van",
    "\ufeffvan",  # its twin, if a byte-order mark is dropped
    "\ufeff\ufeffvan",
    "\ufffe\u7600\u6100\u6e00",  # its twin, if the bytes are swapped
    "\ufffe\u00d8x",  # swapped, it is half of a character
    "\ufffe\u00dc",
    "\ufffe🚚",
    "\ufeff",
    "\ufffe",
    "\uffffvan\ufffe",
    "\0van",
    "v\0an",
    "🚚\U0010ffff",
    "v\nan",
    "v\ran",
    "v\x85\u2028\u2029an",
    "+I[van]",
]
PAIRS = [tuple(sorted(pair)) for pair in pairwise(ODD_IDS)]

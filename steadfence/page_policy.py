"""For a page's Content-Security-Policy."""

from base64 import b64encode
from hashlib import sha256


def source_for(inline: str) -> str:
    """Allows the one script or style sheet that has exactly this text."""
    return f"'sha256-{b64encode(sha256(inline.encode()).digest()).decode()}'"

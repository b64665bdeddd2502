"""The symmetric signatures of the Standard Webhooks convention."""

import hmac
from base64 import b64decode, b64encode


def keys_of(secrets: str) -> list[bytes]:
    """Raises `ValueError` unless each word is a secret."""
    words = [word.removeprefix("whsec_").rstrip("=") for word in secrets.split()]
    keys = [b64decode(word + "=" * (-len(word) % 4), validate=True) for word in words]
    if not keys or not all(24 <= len(key) <= 64 for key in keys):
        raise ValueError("a key takes 24 to 64 bytes")
    return keys


def signed_headers(keys: list[bytes], message_id: str, sent_at_s: int, body: bytes) -> dict[str, str]:
    content = f"{message_id}.{sent_at_s}.".encode() + body
    signatures = (b64encode(hmac.digest(key, content, "sha256")).decode() for key in keys)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(sent_at_s),
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }

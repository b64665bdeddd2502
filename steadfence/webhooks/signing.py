"""The symmetric signatures of the Standard Webhooks convention."""

import hmac
from base64 import b64encode


def signed_headers(keys: list[bytes], message_id: str, sent_at_s: int, body: bytes) -> dict[str, str]:
    content = f"{message_id}.{sent_at_s}.".encode() + body
    signatures = (b64encode(hmac.digest(key, content, "sha256")).decode() for key in keys)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(sent_at_s),
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }

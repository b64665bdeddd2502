"""One attempt to post a letter. What it says of a failure never holds the URL, nor the endpoint's own words."""

import asyncio
import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import aiohttp

from job.live_settings import Webhook, keys_of
from state_schemas.times import to_ms
from steadfence.webhooks.letters import Letter
from steadfence.webhooks.signing import signed_headers

MAX_HOLD_S = 300
_FINAL = (410, 413, 422)
"""Not 400, 401 or 404: a receiver with the wrong secret or half deployed says those, and is then mended."""
_BUSY = (429, 502, 503, 504)
_BODY_BYTES, _BODY_S = 2**16, 0.1


class Failure(NamedTuple):
    why: str
    final: bool = False
    busy: bool = False
    """The endpoint puts it down to load, so the letter is not to blame."""
    hold_s: float = 0
    """How long the endpoint asks to be sent nothing."""


class Endpoint:
    def __init__(self, hook: Webhook) -> None:
        self._hook, self._keys = hook, keys_of(hook.secret)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"content-type": "application/json", "user-agent": "steadfence"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            # For the whole attempt. A limit on each read would let an answer drip in for ever.
            timeout=aiohttp.ClientTimeout(total=hook.timeout_s),
        )

    async def post(self, letter: Letter) -> Failure | None:
        headers = signed_headers(self._keys, letter.id, int(time.time()), letter.body)
        try:
            answer = await self._session.post(
                self._hook.url, data=letter.body, headers=headers, allow_redirects=False
            )
        except TimeoutError:
            return Failure(f"no answer in {self._hook.timeout_s:g} s")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Failure(_cause(error))
        async with answer:
            # The status decides. The body is read only so that the connection can be used again.
            with suppress(EOFError, OSError, aiohttp.ClientError, aiohttp.http.HttpProcessingError):
                async with asyncio.timeout(_BODY_S):
                    await answer.content.readexactly(_BODY_BYTES)
        return judge(answer.status, answer.headers.get("retry-after", ""), time.time())

    async def aclose(self) -> None:
        await self._session.close()


def judge(status: int, retry_after: str, now_s: float) -> Failure | None:
    if 200 <= status < 300:
        return None
    if 300 <= status < 400:
        return Failure(f"HTTP {status}, and redirects are not followed")
    hold_s = float(status == 429)
    if status in (429, 503):
        with suppress(ValueError, OverflowError):
            if retry_after.isdigit():
                hold_s = float(retry_after)
            else:
                hold_s = to_ms(parsedate_to_datetime(retry_after)) / 1000 - now_s
    return Failure(f"HTTP {status}", status in _FINAL, status in _BUSY, min(max(hold_s, 0), MAX_HOLD_S))


def _cause(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted, has expired or is for another host"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorDNSError():
            return "its host name does not resolve"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
        case aiohttp.ClientConnectionError():
            return "the connection closed with no answer"
        case aiohttp.ClientResponseError():
            return "the answer is not HTTP"
    return f"the request could not be made ({type(error).__name__})"

"""Keeps out the pages of other sites, and of names that were pointed at this machine."""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address

from steadfence.gateway.problems import Refusal

_OF_A_PROXY = (b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip")


class Origins:
    def __init__(self, hosts: str, is_local: bool) -> None:
        self._names = {
            _name_in(host.rpartition("://")[2].rstrip("/")) for host in hosts.replace(",", " ").split()
        }
        self._is_local = is_local

    def check_host(self, headers: Mapping[bytes, bytes]) -> None:
        """With no `hosts`, the name cannot be known behind a proxy or on a network. A page there still has no token."""
        name = _name_in(headers.get(b"host", b"localhost").decode("latin-1"))
        if _is_fixed(name) or name in self._names:
            return
        if self._names or (self._is_local and not any(header in headers for header in _OF_A_PROXY)):
            raise Refusal(
                403,
                "bad_host",
                f"This gateway is not {name!r:.80}. If it is, add that to hosts in [gateway].",
            )

    def check_origin(self, headers: Mapping[bytes, bytes], is_open: bool) -> None:
        """No page can set either header. Another site may link to what `is_open`."""
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if origin is None:
            is_own = is_open or site not in (b"cross-site", b"same-site")
        else:
            host = origin.lower().partition(b"://")[2]
            own = headers.get(b"host", b"").lower(), headers.get(b"x-forwarded-host", b"").lower()
            is_listed = site is None and _name_in(host.decode("latin-1")) in self._names
            is_own = site == b"same-origin" or (bool(host) and host in own) or is_listed
        if not is_own:
            raise Refusal(
                403,
                "bad_origin",
                "A page of another site may not use this gateway. A proxy must pass on Host.",
            )


def _name_in(host: str) -> str:
    return (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()


@lru_cache(64)
def _is_fixed(name: str) -> bool:
    """Nobody's DNS can point it elsewhere."""
    try:
        ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return True

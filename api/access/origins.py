"""Which web pages may call the API. With no credentials, that is all that keeps a page on another site out."""

import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache

from feedloom.schemas.settings import Settings, split_list
from feedloom_client.errors import Forbidden, SetupError

_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::[0-9]+)?", re.ASCII)
_ORIGIN = re.compile(rf"[a-z][a-z0-9+.-]*://{_HOST.pattern}", re.ASCII)
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


class Origins:
    def __init__(self, settings: Settings) -> None:
        self._hosts = {_name_in(host.lower()) for host in split_list(settings.allowed_hosts)}
        if None in self._hosts:
            raise SetupError("FEEDLOOM_ALLOWED_HOSTS: expected host names, such as feed.internal")
        spelt = (origin.lower().removesuffix("/") for origin in split_list(settings.cors_origins))
        self.allowed = [_DEFAULT_PORT.sub(r"\1\2", origin) for origin in spelt]
        for origin in self.allowed:
            if origin == "*" and not settings.has_credentials:
                raise SetupError("FEEDLOOM_CORS_ORIGINS: with no key or secret set, * would let any web page write")
            if origin != "*" and not _ORIGIN.fullmatch(origin):
                raise SetupError(f"FEEDLOOM_CORS_ORIGINS: expected origins such as https://app.example, not {origin!r}")

    def refuse_other_sites(self, headers: Mapping[bytes, bytes]) -> None:
        host = headers.get(b"host", b"localhost").decode("latin-1").lower()
        # Another site can point its own name at 127.0.0.1, and is then the same origin to the browser.
        if not _is_loopback(host) and _name_in(host) not in self._hosts:
            raise Forbidden("Host: with no key or secret set, it must be localhost, or in FEEDLOOM_ALLOWED_HOSTS")
        if not self._hosts and (b"x-forwarded-for" in headers or b"forwarded" in headers):
            raise Forbidden("Forwarded: behind a proxy, set FEEDLOOM_API_KEYS, or else FEEDLOOM_ALLOWED_HOSTS")
        if (origin := headers.get(b"origin")) is None:
            foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        else:
            foreign = origin.decode("latin-1") not in (f"http://{host}", f"https://{host}", *self.allowed)
        if foreign:
            raise Forbidden("Origin: with no key or secret set, another site must be in FEEDLOOM_CORS_ORIGINS")


def _name_in(host: str) -> str | None:
    return found["ipv6"] or found["name"] if (found := _HOST.fullmatch(host)) else None


@lru_cache(16)
def _is_loopback(host: str) -> bool:
    name = _name_in(host) or ""
    try:
        return name == "localhost" or name.endswith(".localhost") or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False

"""Where a login's public keys come from: a file or a URL."""

import asyncio
from functools import partial
from pathlib import Path

import httpx

from feedloom.api.access.key_documents import SigningKey, parse_keys
from feedloom.runtime.concurrency import in_daemon_thread
from feedloom_client.errors import Malformed, SetupError, Unavailable

VARIABLE = "FEEDLOOM_JWT_PUBLIC_KEY"
FETCH_SECONDS = 5.0
_DOCUMENT_BYTES = 2**20


class KeyFile:
    def __init__(self, path: str) -> None:
        self._path = Path(path)

    def read(self) -> list[SigningKey]:
        try:
            with self._path.open("rb") as file:
                return _parsed(file.read(_DOCUMENT_BYTES + 1))
        except OSError as error:
            raise SetupError(f"{VARIABLE}: expected a URL or the path of a file: {error.strerror}") from None

    async def fetch(self) -> list[SigningKey]:
        return await in_daemon_thread(self.read)


class KeyUrl:
    def __init__(self, url: str) -> None:
        try:
            self._url = parsed = httpx.URL(url)
            valid = parsed.scheme in ("http", "https") and parsed.host and 0 < (parsed.port or 1) < 2**16
        except (httpx.InvalidURL, UnicodeError):
            valid = False
        if not valid or self._url.userinfo:
            raise SetupError(f"{VARIABLE}: expected an https:// or http:// URL with a host, and no user or password")

    async def fetch(self) -> list[SigningKey]:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                document = await self._download()
        except TimeoutError:
            raise Unavailable(f"{VARIABLE}: the keys did not arrive within {FETCH_SECONDS:g} s") from None
        except (httpx.HTTPError, OSError) as error:
            raise Unavailable(f"{VARIABLE}: cannot fetch the keys: {str(error) or type(error).__name__}") from None
        return await in_daemon_thread(partial(_parsed, document))

    async def _download(self) -> bytes:
        # Making a client reads the trusted authorities from disk. Compression is declined, since it defeats the limit.
        client = await in_daemon_thread(lambda: httpx.AsyncClient(timeout=None))
        async with client, client.stream("GET", self._url, headers={"Accept-Encoding": "identity"}) as answer:
            if answer.status_code != 200:
                advice = ". Give the URL that it redirects to" if answer.has_redirect_location else ""
                raise Unavailable(f"{VARIABLE}: its server answered {answer.status_code}{advice}")
            document = bytearray()
            async for chunk in answer.aiter_raw():
                document += chunk
                if len(document) > _DOCUMENT_BYTES:
                    break
            return bytes(document)


def key_source(setting: str) -> KeyFile | KeyUrl:
    return KeyUrl(setting) if "://" in setting else KeyFile(setting)


def _parsed(document: bytes) -> list[SigningKey]:
    if len(document) > _DOCUMENT_BYTES:
        raise SetupError(f"{VARIABLE}: it is over the limit of {_DOCUMENT_BYTES} bytes")
    try:
        return parse_keys(document)
    except Malformed as error:
        raise SetupError(f"{VARIABLE}: {error}") from None

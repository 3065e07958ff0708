"""Tells who holds a key or a token. No message here repeats one."""

import hashlib
import hmac

from feedloom.api.access.caller import MONITOR, SERVER, Caller
from feedloom.api.access.tokens import MAKE_ONE, Tokens
from feedloom.schemas.settings import Settings, split_list
from feedloom.schemas.times import Clock
from feedloom_client.errors import SetupError, Unauthorized
from feedloom_client.names import CREDENTIAL

_KEY_CHARACTERS = 16


class Credentials:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._tokens = Tokens(settings, clock) if settings.jwt_secret or settings.jwt_public_key else None
        server = _digests(settings.api_keys, "FEEDLOOM_API_KEYS")
        monitor = _digests(settings.monitoring_keys, "FEEDLOOM_MONITORING_KEYS")
        if server & monitor:
            raise SetupError("FEEDLOOM_MONITORING_KEYS: one of them is also in FEEDLOOM_API_KEYS")
        self._keys = [*((digest, SERVER) for digest in server), *((digest, MONITOR) for digest in monitor)]

    async def identify(self, credential: str) -> Caller:
        digest = _digest(credential)  # of one length, so that the time tells nothing about a key's
        if holders := [caller for known, caller in self._keys if hmac.compare_digest(known, digest)]:
            return holders[0]
        if self._tokens is None or credential.count(".") != 2:
            raise Unauthorized("Authorization: not a key or a token that this server knows")
        return await self._tokens.identify(credential)

    async def keep_fresh(self) -> None:
        if self._tokens and self._tokens.public_keys:
            await self._tokens.public_keys.keep_fresh()


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


def _digests(listed: str, variable: str) -> set[bytes]:
    keys = split_list(listed)
    if listed and not (keys and all(len(key) >= _KEY_CHARACTERS and CREDENTIAL.fullmatch(key) for key in keys)):
        raise SetupError(f"{variable}: each needs {_KEY_CHARACTERS} ASCII characters or more, and no space. {MAKE_ONE}")
    return set(map(_digest, keys))

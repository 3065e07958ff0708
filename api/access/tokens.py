"""Verifies users' JWTs, and mints them for trials."""

import hashlib
import json
import time
from typing import Any

import jwt
from cachetools import LRUCache

from feedloom.api.access.caller import Caller
from feedloom.api.access.key_documents import SigningKey
from feedloom.api.access.public_keys import PublicKeys
from feedloom.api.access.token_rules import EVERY_SCOPE, TokenRules
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import SECOND, Clock
from feedloom_client.errors import InvalidValue, SetupError, Unauthorized
from feedloom_client.names import parse_user_id

MAKE_ONE = "Make one with `openssl rand -hex 32`"
_SECRET_BYTES = 32
_REMEMBERED_TOKENS = 10_000


class Tokens:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        if settings.jwt_secret and settings.jwt_public_key:
            raise SetupError("set FEEDLOOM_JWT_SECRET or FEEDLOOM_JWT_PUBLIC_KEY, not both")
        self._rules = TokenRules(settings, clock)
        self._secrets = [_secret(settings)] if settings.jwt_secret else []
        self.public_keys = PublicKeys(settings.jwt_public_key) if settings.jwt_public_key else None
        self._clock = clock
        self._callers: LRUCache[bytes, Caller] = LRUCache(_REMEMBERED_TOKENS)

    async def identify(self, token: str) -> Caller:
        """Checking a signature can cost as much as a page, so a good token is remembered while it stays good."""
        caller = self._callers.get(digest := hashlib.sha256(token.encode(errors="surrogatepass")).digest())
        if caller is None or caller.expires <= self._clock() / SECOND or caller.is_withdrawn():
            caller = self._callers[digest] = await self._check(token)
        return caller

    async def _check(self, token: str) -> Caller:
        try:
            signed = self._verified(token)
            if signed is None and self.public_keys:
                await self.public_keys.look_again()
                signed = self._verified(token)
            if signed is None:
                raise InvalidValue("no key of this server has signed it")
            signer, claims = signed
            if not isinstance(claims, dict):
                raise InvalidValue("its claims are not a JSON object")
            return self._rules.caller(claims)._replace(is_withdrawn=lambda: signer not in self._keys)
        except (jwt.PyJWTError, InvalidValue, ValueError, TypeError, RecursionError) as error:
            raise Unauthorized(f"Authorization: the token is not valid: {error}") from None

    @property
    def _keys(self) -> list[SigningKey]:
        return self.public_keys.current if self.public_keys else self._secrets

    def _verified(self, token: str) -> tuple[SigningKey, Any] | None:
        keys = self._keys
        if len(keys) != 1 and (named := jwt.get_unverified_header(token).get("kid")) is not None:
            keys = [key for key in keys if key.id in (named, None)]
        for key in keys:
            try:
                return key, json.loads(jwt.api_jws.decode(token, key.key, key.algorithms))
            except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                continue
        return None


def mint_token(settings: Settings, user: str, scope: str | None, seconds: int) -> str:
    """With no scope given, the token may write."""
    if not settings.jwt_secret:
        raise SetupError(f"FEEDLOOM_JWT_SECRET is not set. {MAKE_ONE}, and give it to the server too")
    if scope is None:
        scope = "read" if settings.jwt_write_scope == EVERY_SCOPE else f"read {settings.jwt_write_scope}"
    claims = {"sub": parse_user_id(user, "user"), "scope": scope, "exp": int(time.time()) + seconds}
    demanded = {"iss": settings.jwt_issuer, "aud": settings.jwt_audience}
    return jwt.encode(claims | {name: value for name, value in demanded.items() if value}, _secret(settings).key)


def _secret(settings: Settings) -> SigningKey:
    secret = settings.jwt_secret.encode(errors="surrogateescape")
    if len(secret) < _SECRET_BYTES:
        raise SetupError(f"FEEDLOOM_JWT_SECRET: it needs {_SECRET_BYTES} bytes or more. {MAKE_ONE}")
    try:
        return SigningKey(jwt.get_algorithm_by_name("HS256").prepare_key(secret), ["HS256"])
    except jwt.InvalidKeyError:
        raise SetupError("FEEDLOOM_JWT_SECRET: that is a key. Name its file in FEEDLOOM_JWT_PUBLIC_KEY") from None

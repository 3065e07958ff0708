"""What the claims of a rightly signed token must say, and what they allow."""

from collections.abc import Mapping
from typing import Any

from feedloom.api.access.caller import Caller
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import SECOND, Clock
from feedloom_client.errors import InvalidValue, SetupError
from feedloom_client.names import parse_user_id

EVERY_SCOPE = "*"
_LEEWAY_SECONDS = 60  # the login's clock may be ahead of ours

Claims = Mapping[str, Any]


class TokenRules:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._issuer, self._audience, self._clock = settings.jwt_issuer, settings.jwt_audience, clock
        self._write_scope = settings.jwt_write_scope
        if self._write_scope.split() != [self._write_scope]:
            raise SetupError(f"FEEDLOOM_JWT_WRITE_SCOPE: expected one scope, with no space, or {EVERY_SCOPE}")

    def caller(self, claims: Claims) -> Caller:
        for name in ("exp", "sub"):
            if claims.get(name) is None:
                raise InvalidValue(f"it has no `{name}`")
        self._check_times(claims)
        if self._issuer and claims.get("iss") != self._issuer:
            raise InvalidValue(f"its `iss`, {claims.get('iss')!r}, is not FEEDLOOM_JWT_ISSUER")
        self._check_audience(claims)
        scopes = [*_words(claims.get("scope")), *_words(claims.get("scp"))]
        may_write = self._write_scope == EVERY_SCOPE or self._write_scope in scopes
        return Caller("user", parse_user_id(claims["sub"], "sub"), may_write, _seconds(claims, "exp"))

    def _check_times(self, claims: Claims) -> None:
        now = self._clock() / SECOND
        if _seconds(claims, "exp") <= now:
            raise InvalidValue("it has expired")
        for name in ("nbf", "iat"):
            if claims.get(name) is not None and _seconds(claims, name) > now + _LEEWAY_SECONDS:
                raise InvalidValue(f"its `{name}` is over {_LEEWAY_SECONDS} s ahead of this server's clock")

    def _check_audience(self, claims: Claims) -> None:
        if self._audience or claims.get("aud"):
            # Cognito's access tokens have no `aud`, and some of Keycloak's have none. They name the client instead.
            name = next((each for each in ("aud", "client_id", "azp") if claims.get(each)), "aud")
            named = claims.get(name)
            if not self._audience or self._audience not in (named if isinstance(named, list) else [named]):
                raise InvalidValue(f"its `{name}`, {named!r}, is not FEEDLOOM_JWT_AUDIENCE")


def _words(claim: object) -> list[Any]:
    return claim.split() if isinstance(claim, str) else claim if isinstance(claim, list) else []


def _seconds(claims: Claims, name: str) -> float:
    try:
        return float(int(claims[name]))
    except (ValueError, TypeError, OverflowError):
        raise InvalidValue(f"its `{name}` is not a number of seconds") from None

"""Tells who holds a key or a token. No message here repeats one."""

import hashlib
import hmac
import time
from pathlib import Path
from typing import Any, NamedTuple

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from feedloom.api.access.caller import MONITOR, SERVER, Caller
from feedloom.schemas.errors import InvalidValue, SetupError, Unauthorized
from feedloom.schemas.fields import CREDENTIAL
from feedloom.schemas.ids import parse_user_id
from feedloom.schemas.settings import Settings, split_list

_KEY_CHARACTERS, _SECRET_BYTES, _RSA_BITS = 16, 32, 2048
_MAKE_ONE = "Make one with `openssl rand -hex 32`"


class _SigningKey(NamedTuple):
    algorithm: str
    key: Any
    id: str | None = None


class Credentials:
    def __init__(self, settings: Settings) -> None:
        self._audience = settings.jwt_audience or None
        self._signing_keys = _signing_keys(settings)
        server = _digests(settings.api_keys, "FEEDLOOM_API_KEYS")
        monitor = _digests(settings.monitoring_keys, "FEEDLOOM_MONITORING_KEYS")
        if server & monitor:
            raise SetupError("FEEDLOOM_MONITORING_KEYS: one of them is also in FEEDLOOM_API_KEYS")
        self._keys = [*((digest, SERVER) for digest in server), *((digest, MONITOR) for digest in monitor)]

    def identify(self, credential: str) -> Caller:
        digest = _digest(credential)  # of one length, so that the time tells nothing about a key's
        if holders := [caller for known, caller in self._keys if hmac.compare_digest(known, digest)]:
            return holders[0]
        if not self._signing_keys or credential.count(".") != 2:
            raise Unauthorized("Authorization: not a key or a token that this server knows")
        try:
            claims = self._verified(credential)
            scope = claims.get("scope")
            scopes = scope.split() if isinstance(scope, str) else scope if isinstance(scope, list) else ()
            return Caller("user", parse_user_id(claims["sub"], "sub"), "write" in scopes, float(claims["exp"]))
        except jwt.InvalidAudienceError:
            raise Unauthorized("Authorization: the token's `aud` is not FEEDLOOM_JWT_AUDIENCE") from None
        except (jwt.PyJWTError, InvalidValue, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise Unauthorized(f"Authorization: the token is not valid: {error}") from None

    def _verified(self, token: str) -> dict[str, Any]:
        # Each key has one algorithm, so the token's header cannot turn a public key into a secret.
        for algorithm, key, _ in self._candidates(token):
            try:
                options: Any = {"require": ["exp", "sub"], "verify_sub": False, "verify_iat": False}
                return jwt.decode(token, key, [algorithm], options, audience=self._audience)
            except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                continue
        raise jwt.InvalidSignatureError("no key of this server has signed it")

    def _candidates(self, token: str) -> list[_SigningKey]:
        if len(self._signing_keys) == 1:
            return self._signing_keys
        named = jwt.get_unverified_header(token).get("kid")
        return [key for key in self._signing_keys if named is None or key.id in (named, None)]


def mint_token(settings: Settings, user: str, scope: str, seconds: int) -> str:
    if not settings.jwt_secret:
        raise SetupError(f"FEEDLOOM_JWT_SECRET is not set. {_MAKE_ONE}, and give it to the server too")
    [(algorithm, secret, _)] = _signing_keys(settings)
    claims = {"sub": parse_user_id(user, "user"), "scope": scope, "exp": int(time.time()) + seconds}
    return jwt.encode(claims | ({"aud": settings.jwt_audience} if settings.jwt_audience else {}), secret, algorithm)


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


def _digests(listed: str, variable: str) -> set[bytes]:
    keys = split_list(listed)
    if listed and not (keys and all(len(key) >= _KEY_CHARACTERS and CREDENTIAL.fullmatch(key) for key in keys)):
        raise SetupError(
            f"{variable}: each needs {_KEY_CHARACTERS} ASCII characters or more, and no space. {_MAKE_ONE}"
        )
    return set(map(_digest, keys))


def _signing_keys(settings: Settings) -> list[_SigningKey]:
    if settings.jwt_secret and settings.jwt_public_key:
        raise SetupError("set FEEDLOOM_JWT_SECRET or FEEDLOOM_JWT_PUBLIC_KEY, not both")
    if settings.jwt_public_key:
        return _public_keys(Path(settings.jwt_public_key))
    if not settings.jwt_secret:
        return []
    secret = settings.jwt_secret.encode(errors="surrogateescape")
    if len(secret) < _SECRET_BYTES:
        raise SetupError(f"FEEDLOOM_JWT_SECRET: it needs {_SECRET_BYTES} bytes or more. {_MAKE_ONE}")
    try:
        return [_SigningKey("HS256", jwt.get_algorithm_by_name("HS256").prepare_key(secret))]
    except jwt.InvalidKeyError:
        raise SetupError("FEEDLOOM_JWT_SECRET: that is a key. Name its file in FEEDLOOM_JWT_PUBLIC_KEY") from None


def _public_keys(path: Path) -> list[_SigningKey]:
    try:
        text = path.read_text("utf-8-sig").strip()
        found: list[tuple[object, str | None]]
        if text.startswith("{"):
            found = [(each.key, each.key_id) for each in jwt.PyJWKSet.from_json(text) if each.public_key_use != "enc"]
        else:
            found = [(load_pem_public_key(text.encode()), None)]
    except OSError as error:
        raise SetupError(f"FEEDLOOM_JWT_PUBLIC_KEY: expected the path of a file: {error.strerror}") from None
    except (ValueError, TypeError, AttributeError, UnsupportedAlgorithm, jwt.PyJWTError):
        raise SetupError(
            f'FEEDLOOM_JWT_PUBLIC_KEY: {path} is neither a PEM public key nor a JWKS (`{{"keys": [...]}}`) in UTF-8'
        ) from None
    if usable := [_SigningKey(algorithm, key, key_id) for key, key_id in found if (algorithm := _algorithm_of(key))]:
        return usable
    raise SetupError(f"FEEDLOOM_JWT_PUBLIC_KEY: {path} has no public key for RS256 ({_RSA_BITS} bits or more) or ES256")


def _algorithm_of(key: object) -> str | None:
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= _RSA_BITS:
        return "RS256"
    return "ES256" if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1) else None

"""Reads public keys from the documents in which logins publish them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import jwt
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from feedloom_client.errors import Malformed

_RSA_BITS = 2048
_CURVES = {"secp256r1": ["ES256"], "secp384r1": ["ES384"]}
_DER_STARTS = (b"\x30\x81", b"\x30\x82")  # a sequence, with a length of one byte or two
_UNREADABLE = (ValueError, TypeError, KeyError, RecursionError, UnsupportedAlgorithm, x509.InvalidVersion)

NO_USABLE_KEY = f"it has no public key for RS256 or PS256 ({_RSA_BITS} bits or more), ES256, ES384 or EdDSA"


class SigningKey(NamedTuple):
    key: Any
    algorithms: list[str]
    """They follow from the key, so a token's header cannot turn a public key into a secret."""
    id: str | None = None


def parse_keys(document: bytes) -> list[SigningKey]:
    """Leaves out the keys that cannot verify a token. So the list may be empty, which withdraws every key."""
    try:
        return [key for key in _keys_in(document) if key.algorithms]
    except _UNREADABLE:
        raise Malformed(
            'expected a PEM public key, a certificate, a JWKS (`{"keys": [...]}`) or JSON with certificates by key id'
        ) from None


def _keys_in(document: bytes) -> Iterator[SigningKey]:
    if document.startswith(_DER_STARTS):
        yield _signing_key(x509.load_der_x509_certificate(document).public_key())
    elif not (text := document.decode("utf-8-sig").strip()).startswith("{"):
        yield _signing_key(_from_pem(text))
    elif isinstance((members := json.loads(text)).get("keys"), list):
        yield from _from_jwks(members["keys"])
    elif members and all(isinstance(pem, str) for pem in members.values()):
        yield from (_signing_key(_from_pem(pem), key_id) for key_id, pem in members.items())
    else:
        raise ValueError("JSON of another kind")


def _from_pem(text: str) -> object:
    """Only the first certificate counts: in a chain, the others are authorities, which must not sign tokens."""
    if "-----BEGIN CERTIFICATE-----" in text:
        return x509.load_pem_x509_certificate(text.encode()).public_key()
    return load_pem_public_key(text.encode())


def _from_jwks(members: list[Any]) -> Iterator[SigningKey]:
    for member in members:
        with suppress(jwt.PyJWTError, AttributeError, *_UNREADABLE):  # RFC 7517 says to skip what is not understood
            if member.get("use") != "enc" and "verify" in member.get("key_ops", ["verify"]):
                yield _signing_key(jwt.PyJWK(member).key, member.get("kid"), member.get("alg"))


def _signing_key(key: object, key_id: str | None = None, declared: str | None = None) -> SigningKey:
    return SigningKey(key, [each for each in _algorithms_of(key) if declared in (None, each)], key_id)


def _algorithms_of(key: object) -> list[str]:
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= _RSA_BITS:
        return ["RS256", "PS256"]
    if isinstance(key, ec.EllipticCurvePublicKey):
        return _CURVES.get(key.curve.name, [])
    return ["EdDSA"] if isinstance(key, ed25519.Ed25519PublicKey | ed448.Ed448PublicKey) else []

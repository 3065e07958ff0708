"""A fact is one cell stamped with its event's time, so writes commute and repeat safely."""

from collections.abc import Iterable

import msgspec

FINAL = 2**62
"""A stamp that no event can beat."""

REMOVED = b"\x01"
"""A live value, since a tombstone is purged before the log forgets. It is the greater bytes, so it wins a tie."""

PRESENT = b"\x00"


def encode_register(value: object) -> bytes:
    return PRESENT + msgspec.json.encode(value)


def given_registers(event: object, fields: Iterable[str]) -> dict[str, bytes]:
    """Of those fields that the event sets."""
    values = {field: getattr(event, field) for field in fields}
    return {field: encode_register(value) for field, value in values.items() if value is not msgspec.UNSET}


def presence(removed: bool) -> bytes:
    """The register of a fact that holds nothing more."""
    return REMOVED if removed else PRESENT


def is_removed(register: bytes) -> bool:
    return register[:1] == REMOVED


def payload(register: bytes) -> bytes:
    """The JSON of a register that is not removed."""
    return register[1:]

"""The field types that events and requests share, with their limits, and strict JSON decoding."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from feedloom.schemas.errors import Misspelt
from feedloom.schemas.near_misses import CERTAIN, meant_name
from feedloom_client.errors import InvalidValue, Malformed
from feedloom_client.names import WORD_PATTERN
from feedloom_client.views import Extra

T = TypeVar("T")

REQUEST_BYTES = 2**20
EVENTS_REQUEST_BYTES = 16 * 2**20
TEXT_CHARACTERS = 10_000
EXTRA_BYTES = 16 * 2**10
PROFILE_EXTRA_BYTES = 4 * 2**10
EXTRA_LEVELS = 32
_CAUSE_CHARACTERS = 200
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])

if TYPE_CHECKING:
    Id = str  # what it is once the struct's __post_init__ has run
else:
    Id = str | int

Time = Annotated[datetime, Meta(tz=True)]
Text = Annotated[str, Meta(max_length=TEXT_CHARACTERS)]
Label = Annotated[str, Meta(max_length=100)]
Tags = Annotated[list[Label], Meta(max_length=32)]
Interests = Annotated[list[Label], Meta(max_length=100)]
MutedWords = Annotated[list[Label], Meta(max_length=200)]
Mentions = Annotated[list[Id], Meta(max_length=50)]
Word = Annotated[str, Meta(pattern=WORD_PATTERN)]
Name = Annotated[str, Meta(max_length=200)]
Url = Annotated[str, Meta(max_length=2_000)]


def check_extra(extra: Extra, most_bytes: int = EXTRA_BYTES) -> None:
    if not isinstance(extra, dict):
        raise InvalidValue("extra: expected a JSON object")
    level: list[Any] = [extra]
    for _ in range(EXTRA_LEVELS):
        level = [child for node in level for child in _children(node) if isinstance(child, dict | list)]
        if not level:
            break
    else:
        raise InvalidValue(f"extra: nested more than {EXTRA_LEVELS} levels deep")
    try:
        size = len(msgspec.json.encode(extra))
    except (TypeError, ValueError) as error:
        raise InvalidValue(f"extra: {error}") from None
    if size > most_bytes:
        raise InvalidValue(f"extra: {size} bytes of JSON, over the limit of {most_bytes}")


def _children(node: Extra | list[Any]) -> Iterable[Any]:
    return node.values() if isinstance(node, dict) else node


def decode_json(decoder: msgspec.json.Decoder[T], raw: bytes) -> T:
    """Raises `Malformed` or `InvalidValue`, and nothing else, whatever the bytes."""
    try:
        return decoder.decode(raw)
    except msgspec.ValidationError as error:
        raise InvalidValue(field_first(error)) from None
    except RecursionError:
        raise InvalidValue(f"the JSON is nested too deeply: extra may have {EXTRA_LEVELS} levels") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(f"not valid UTF-8 JSON: {error}") from None


# Ignoring one of these would leave a post or a group public.
_OTHER_WORDS_FOR = {
    "visibility": re.compile(r"(?i)(is_?|post_?)?(visib.*|private|privacy)"),
    "access": re.compile(r"(?i)(is_?)?(visib.*|private|privacy|hidden|closed|secret|public|open)"),
}


def refuse_misspelt_fields(raw: bytes, known: Collection[str]) -> None:
    """Beside a field that is given too, a name must be closer to count: `author_id` may stand beside `author`."""
    given = decode_json(_FIELDS, raw).keys()
    for name in sorted(given - known):
        meant = meant_name(name, set(known) - given) or meant_name(name, known, CERTAIN)
        for field, other_words in _OTHER_WORDS_FOR.items():
            if not meant and field in known and field not in given and other_words.fullmatch(name):
                meant = field
        if meant:
            raise Misspelt(f"{name}: there is no such field. Did you mean `{meant}`?")


def field_first(error: msgspec.ValidationError) -> str:
    cause, found, path = str(error).rpartition(" - at `$.")
    return f"{path.removesuffix('`')}: {cause[:_CAUSE_CHARACTERS]}" if found else path[:_CAUSE_CHARACTERS]

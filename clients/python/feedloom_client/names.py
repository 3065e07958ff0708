"""How users, posts, kinds and credentials are spelt. The client checks them before it sends, and the server again."""

import re

from feedloom_client.errors import InvalidValue

USER_ID_CHARACTERS = 128
MAX_POST_ID = 2**63 - 1
KEY_PREFIX = "key:"
WORD_PATTERN = "^[a-z0-9_]{1,32}$"
LIKE, BOOKMARK = "like", "bookmark"
CREDENTIAL = re.compile("[!-~]+")

PostName = int | str
"""A post's id, or its key."""

_FORBIDDEN_IN_USER_ID = re.compile("[/\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_DECIMAL = re.compile("[0-9]{1,19}")


def parse_user_id(value: str | int, field: str) -> str:
    if type(value) is str and value.isalnum() and len(value) <= USER_ID_CHARACTERS:
        return value
    if not isinstance(value, str) and type(value) is not int:  # or None would become a user
        raise InvalidValue(f"{field}: an id is a string or an integer, not {type(value).__name__}")
    text = str(value)
    if not 0 < len(text) <= USER_ID_CHARACTERS:
        raise InvalidValue(f"{field}: an id has 1 to {USER_ID_CHARACTERS} characters, not {len(text)}")
    if found := _FORBIDDEN_IN_USER_ID.search(text):
        raise InvalidValue(f"{field}: an id cannot contain {found.group()!a}")
    if text != text.strip():
        raise InvalidValue(f"{field}: an id cannot begin or end with white space")
    if text in (".", ".."):
        raise InvalidValue(f"{field}: an id cannot be '.' or '..'")
    return text


def parse_post_id(value: str | int, field: str) -> int:
    text = str(value)
    if not _DECIMAL.fullmatch(text) or not 0 < int(text) <= MAX_POST_ID:
        raise InvalidValue(f"{field}: a post id is a decimal number from 1 to {MAX_POST_ID}")
    return int(text)


def parse_post_name(value: str | int, field: str) -> PostName:
    if isinstance(value, str) and value.startswith(KEY_PREFIX):
        return parse_user_id(value.removeprefix(KEY_PREFIX), field)
    return parse_post_id(value, field)


def parse_word(value: str, field: str) -> str:
    if not (isinstance(value, str) and re.fullmatch(WORD_PATTERN, value)):
        raise InvalidValue(f"{field}: expected 1 to 32 of a-z, 0-9 and _, not {str(value)[:40]!a}")
    return value


def bearer(credential: str) -> str:
    """Checked here, since an HTTP library would repeat a bad header, secret and all, in its error."""
    if not CREDENTIAL.fullmatch(credential := credential.strip()):
        raise InvalidValue("the key or token has spaces, or characters that are not ASCII")
    return f"Bearer {credential}"

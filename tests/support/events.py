import itertools
import secrets

from feedloom.schemas.events import FollowAdded, FollowRemoved, PostCreated, PostDeleted, PostEdited, UserActive
from feedloom.schemas.ids import snowflake
from feedloom.schemas.times import from_micros, system_clock

_sequence = itertools.count()


def unique(name):
    """Tests share keyspaces, and differ by names."""
    return f"{name}_{secrets.token_hex(4)}"


def new_post_id():
    return snowflake(system_clock() // 1000, 512, next(_sequence) % 4096)


def _build(kind, at, **fields):
    return kind(v=1, at=from_micros(system_clock() if at is None else at), **fields)


def created(author, post_id=None, at=None, **fields):
    return _build(PostCreated, at, id=post_id or new_post_id(), author=author, **fields)


def edited(author, post_id, at=None, **fields):
    return _build(PostEdited, at, id=post_id, author=author, **fields)


def deleted(author, post_id, at=None):
    return _build(PostDeleted, at, id=post_id, author=author)


def followed(user, target, at=None, **fields):
    return _build(FollowAdded, at, user=user, target=target, **fields)


def unfollowed(user, target, at=None):
    return _build(FollowRemoved, at, user=user, target=target)


def active(user, at=None):
    return _build(UserActive, at, user=user)

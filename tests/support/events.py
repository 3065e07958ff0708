import secrets
from typing import get_args

from feedloom.schemas.events import (
    AnyEvent,
    FollowAdded,
    FollowRemoved,
    PostCreated,
    PostDeleted,
    PostEdited,
    UserActive,
)
from feedloom.schemas.ids import snowflake
from feedloom.schemas.times import from_micros, system_clock

_last_id = 0
_KINDS = {kind.__struct_config__.tag: kind for kind in get_args(AnyEvent)}


def unique(name):
    """Tests share keyspaces, and differ by names."""
    return f"{name}_{secrets.token_hex(4)}"


def new_post_id():
    global _last_id
    _last_id = max(_last_id + 1, snowflake(system_clock() // 1000, 512, 0))
    return _last_id


def _build(event_type, at, **fields):
    return event_type(v=1, at=from_micros(system_clock() if at is None else at), **fields)


def event(type_name, at=None, **fields):
    return _build(_KINDS[type_name], at, **fields)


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

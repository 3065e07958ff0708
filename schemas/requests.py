"""What the API accepts. Unknown fields are refused: a misspelt `visibility` must not make a post public."""

from typing import Any, cast

import msgspec
from msgspec import UNSET, Struct

from feedloom.schemas.events import (
    GROUP_FIELDS,
    LINK_FIELDS,
    PROFILE_FIELDS,
    Event,
    FollowAdded,
    GroupUpdated,
    NotificationSent,
    NotificationsSeen,
    PostCreated,
    PostEdited,
    UserUpdated,
)


class Body(Struct, forbid_unknown_fields=True):
    def given(self) -> dict[str, Any]:
        return {field: value for field, value in msgspec.structs.asdict(self).items() if value is not UNSET}


def _body(name: str, event: type[Event], *names: str) -> type[Body]:
    """With these fields of the event, so that both have the same types, limits and defaults."""
    fields = [
        (each.name, each.type, each.default if each.default_factory is msgspec.NODEFAULT else each.default_factory())
        for each in msgspec.structs.fields(event)
        if each.name in names
    ]
    return cast(type[Body], msgspec.defstruct(name, fields, bases=(Body,), module=__name__, kw_only=True))


NewPost = _body(
    "NewPost", PostCreated, "text", "visibility", "tags", "extra", "kind", "mentions", "group", *LINK_FIELDS, "key"
)
PostChanges = _body("PostChanges", PostEdited, "text", "visibility", "tags", "extra")
FollowOptions = _body("FollowOptions", FollowAdded, "close_friend", "reposts")
ProfileChanges = _body("ProfileChanges", UserUpdated, *PROFILE_FIELDS)
GroupChanges = _body("GroupChanges", GroupUpdated, *GROUP_FIELDS)
NewNotification = _body("NewNotification", NotificationSent, "key", "actor", "post", "extra")
SeenUntil = _body("SeenUntil", NotificationsSeen, "until")

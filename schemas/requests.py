"""What the API accepts. Unknown fields are refused: a misspelt `visibility` must not make a post public."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from feedloom.schemas.fields import Extra, Id, Interests, Name, Tags, Text, Url, Visibility


class Body(Struct, forbid_unknown_fields=True):
    def given(self) -> dict[str, Any]:
        return {field: value for field, value in msgspec.structs.asdict(self).items() if value is not UNSET}


class NewPost(Body):
    text: Text = ""
    visibility: Visibility = "public"
    tags: Tags = []
    extra: Extra = {}
    reply_to: Id | None = None
    quote_of: Id | None = None
    repost_of: Id | None = None
    key: Id | None = None


class PostChanges(Body):
    text: Text | UnsetType = UNSET
    visibility: Visibility | UnsetType = UNSET
    tags: Tags | UnsetType = UNSET
    extra: Extra | UnsetType = UNSET


class FollowOptions(Body):
    close_friend: bool = False
    reposts: bool = True


class ProfileChanges(Body):
    name: Name | UnsetType | None = UNSET
    avatar_url: Url | UnsetType | None = UNSET
    interests: Interests | UnsetType = UNSET
    locked: bool | UnsetType = UNSET

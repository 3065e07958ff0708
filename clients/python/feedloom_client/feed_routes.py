"""The routes of tags, groups and lists."""

from urllib.parse import quote

from msgspec import UNSET, UnsetType

from feedloom_client.binding import AllPages, Route
from feedloom_client.calls import JSON, Call, Id, Kinds, change, filter_query, json_of, segment, user_path, viewer_query
from feedloom_client.errors import InvalidValue
from feedloom_client.views import Extra, Group, GroupAccess, Listed, ListedUser, Page, Post


def _tag_segment(tag: str) -> str:
    """Three tags get a sign, since they mean something else in a path."""
    if not isinstance(tag, str):
        raise InvalidValue(f"tag: a tag is a string, not {type(tag).__name__}")
    return quote(f"#{tag}" if tag in ("", ".", "..") else tag, safe="")


def _group_path(group: Id, *rest: str) -> str:
    return "/".join(["/v1/groups", segment(group, "group"), *rest])


def _list_path(user: Id, list_id: Id, *rest: str) -> str:
    return user_path(user, "lists", segment(list_id, "list"), *rest)


class FeedRoutes:
    @Route
    def list_tag_posts(
        self,
        tag: str,
        *,
        viewer: Id | None = None,
        limit: int = 20,
        cursor: str | None = None,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
    ) -> Call[Page[Post]]:
        query = filter_query(kind, replies, reposts, **viewer_query(viewer, limit=limit, cursor=cursor))
        return Call("GET", f"/v1/tags/{_tag_segment(tag)}/posts", Page[Post], query)

    @Route
    def follow_tag(self, user: Id, tag: str) -> Call[None]:
        return change("PUT", user_path(user, "tags", _tag_segment(tag)))

    @Route
    def unfollow_tag(self, user: Id, tag: str) -> Call[None]:
        return change("DELETE", user_path(user, "tags", _tag_segment(tag)))

    @Route
    def list_tags(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[Listed]]:
        return Call("GET", user_path(user, "tags"), Page[Listed], {"limit": limit, "cursor": cursor})

    @Route
    def get_group(self, group: Id, *, viewer: Id | None = None) -> Call[Group]:
        return Call("GET", _group_path(group), Group, viewer_query(viewer))

    @Route
    def update_group(
        self,
        group: Id,
        *,
        name: str | UnsetType | None = UNSET,
        extra: Extra | UnsetType = UNSET,
        access: GroupAccess | UnsetType = UNSET,
    ) -> Call[Group]:
        body = json_of({"name": name, "extra": extra, "access": access})
        return Call("PATCH", _group_path(group), Group, body=body, headers=JSON)

    @Route
    def list_group_posts(
        self,
        group: Id,
        *,
        viewer: Id | None = None,
        limit: int = 20,
        cursor: str | None = None,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
    ) -> Call[Page[Post]]:
        query = filter_query(kind, replies, reposts, **viewer_query(viewer, limit=limit, cursor=cursor))
        return Call("GET", _group_path(group, "posts"), Page[Post], query)

    @Route
    def list_group_members(self, group: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[ListedUser]]:
        return Call("GET", _group_path(group, "members"), Page[ListedUser], {"limit": limit, "cursor": cursor})

    @Route
    def join_group(self, user: Id, group: Id) -> Call[None]:
        return change("PUT", user_path(user, "groups", segment(group, "group")))

    @Route
    def leave_group(self, user: Id, group: Id) -> Call[None]:
        return change("DELETE", user_path(user, "groups", segment(group, "group")))

    @Route
    def list_groups(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[Listed]]:
        return Call("GET", user_path(user, "groups"), Page[Listed], {"limit": limit, "cursor": cursor})

    @Route
    def add_to_list(self, user: Id, list_id: Id, target: Id) -> Call[None]:
        return change("PUT", _list_path(user, list_id, "members", segment(target, "target")))

    @Route
    def remove_from_list(self, user: Id, list_id: Id, target: Id) -> Call[None]:
        return change("DELETE", _list_path(user, list_id, "members", segment(target, "target")))

    @Route
    def list_lists(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[Listed]]:
        return Call("GET", user_path(user, "lists"), Page[Listed], {"limit": limit, "cursor": cursor})

    @Route
    def list_members(
        self, user: Id, list_id: Id, *, limit: int = 20, cursor: str | None = None
    ) -> Call[Page[ListedUser]]:
        return Call("GET", _list_path(user, list_id, "members"), Page[ListedUser], {"limit": limit, "cursor": cursor})

    @Route
    def list_timeline(
        self,
        user: Id,
        list_id: Id,
        *,
        limit: int = 20,
        cursor: str | None = None,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
    ) -> Call[Page[Post]]:
        """The posts of the list's members."""
        query = filter_query(kind, replies, reposts, limit=limit, cursor=cursor)
        return Call("GET", _list_path(user, list_id, "posts"), Page[Post], query)

    iter_tag_posts = AllPages(list_tag_posts.describe)
    iter_tags = AllPages(list_tags.describe)
    iter_group_posts = AllPages(list_group_posts.describe)
    iter_group_members = AllPages(list_group_members.describe)
    iter_groups = AllPages(list_groups.describe)
    iter_lists = AllPages(list_lists.describe)
    iter_members = AllPages(list_members.describe)
    iter_timeline = AllPages(list_timeline.describe)

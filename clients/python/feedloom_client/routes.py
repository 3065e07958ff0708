"""Every route, once, with those of the two base classes. A post is named by its id, or by `key:` and its key."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import UNSET, UnsetType

from feedloom_client import views
from feedloom_client.binding import AllPages, Route
from feedloom_client.calls import (
    JSON,
    Call,
    Id,
    Kinds,
    change,
    filter_query,
    json_of,
    post_name,
    post_segment,
    segment,
    user_path,
    viewer_query,
)
from feedloom_client.errors import InvalidValue
from feedloom_client.feed_routes import FeedRoutes
from feedloom_client.names import LIKE, parse_user_id, parse_word
from feedloom_client.notification_routes import NotificationRoutes
from feedloom_client.views import THREAD_DEPTH, Extra, Followee, ListedUser, Page, Post, Profile, Visibility


class Routes(FeedRoutes, NotificationRoutes):
    @Route
    def create_post(
        self,
        user: Id,
        text: str = "",
        *,
        visibility: Visibility = "public",
        tags: Sequence[str] = (),
        extra: Extra | UnsetType = UNSET,
        kind: str | None = None,
        mentions: Sequence[Id] = (),
        group: Id | None = None,
        reply_to: Id | None = None,
        quote_of: Id | None = None,
        repost_of: Id | None = None,
        key: Id | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Post]:
        """Its own retries cannot post twice. For retries of yours, pass the same `key` or `idempotency_key`."""
        if idempotency_key and not (idempotency_key.isprintable() and idempotency_key == idempotency_key.strip()):
            raise InvalidValue("idempotency_key: it cannot have control characters, or outer white space")
        once = idempotency_key or (secrets.token_hex(16) if key is None else None)
        content: dict[str, Any] = {"text": text, "visibility": visibility, "tags": tags, "extra": extra, "key": key}
        content |= {"kind": kind, "mentions": mentions, "group": group}
        body = json_of(content | {"reply_to": reply_to, "quote_of": quote_of, "repost_of": repost_of})
        headers = JSON | ({"Idempotency-Key": once.encode()} if once else {})
        return Call("POST", user_path(user, "posts"), Post, body=body, headers=headers)

    @Route
    def edit_post(
        self,
        user: Id,
        post: Id,
        *,
        text: str | UnsetType = UNSET,
        visibility: Visibility | UnsetType = UNSET,
        tags: Sequence[str] | UnsetType = UNSET,
        extra: Extra | UnsetType = UNSET,
    ) -> Call[Post]:
        body = json_of({"text": text, "visibility": visibility, "tags": tags, "extra": extra})
        return Call("PATCH", user_path(user, "posts", post_segment(post)), Post, body=body, headers=JSON)

    @Route
    def delete_post(self, user: Id, post: Id) -> Call[None]:
        return change("DELETE", user_path(user, "posts", post_segment(post)))

    @Route
    def get_post(self, post: Id, *, viewer: Id | None = None) -> Call[Post]:
        return Call("GET", f"/v1/posts/{post_segment(post)}", Post, viewer_query(viewer))

    @Route
    def get_post_as_moderator(self, post: Id) -> Call[views.ModeratedPost]:
        """Any post that is not deleted. It needs a server key."""
        return Call("GET", f"/v1/posts/{post_segment(post)}", views.ModeratedPost, {"moderator": True})

    @Route
    def get_posts(self, posts: Iterable[Id], *, viewer: Id | None = None) -> Call[views.Posts]:
        """Those that are served to the viewer, in the order asked."""
        if isinstance(posts, str):
            raise InvalidValue("posts: expected a list of ids, not one string")
        names = list(map(post_name, posts))
        if any("," in name for name in names):
            raise InvalidValue("posts: a key with a comma cannot be listed. Use `get_post`")
        return Call("GET", "/v1/posts", views.Posts, viewer_query(viewer, ids=",".join(names)))

    @Route
    def list_posts(
        self,
        user: Id,
        *,
        viewer: Id | None = None,
        limit: int = 20,
        cursor: str | None = None,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
    ) -> Call[Page[Post]]:
        query = viewer_query(viewer, limit=limit, cursor=cursor) | filter_query(kind, replies, reposts)
        return Call("GET", user_path(user, "posts"), Page[Post], query)

    @Route
    def list_replies(
        self, post: Id, *, viewer: Id | None = None, limit: int = 20, cursor: str | None = None
    ) -> Call[Page[Post]]:
        query = viewer_query(viewer, limit=limit, cursor=cursor)
        return Call("GET", f"/v1/posts/{post_segment(post)}/replies", Page[Post], query)

    @Route
    def get_thread(
        self,
        post: Id,
        *,
        viewer: Id | None = None,
        depth: int = THREAD_DEPTH,
        limit: int = 20,
        cursor: str | None = None,
    ) -> Call[views.Thread]:
        query = viewer_query(viewer, depth=depth, limit=limit, cursor=cursor)
        return Call("GET", f"/v1/posts/{post_segment(post)}/thread", views.Thread, query)

    @Route
    def home(
        self,
        user: Id,
        *,
        limit: int = 20,
        cursor: str | None = None,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
    ) -> Call[views.HomePage]:
        """A first page has the `poll` token for `new_posts` and `stream`."""
        query = filter_query(kind, replies, reposts, limit=limit, cursor=cursor)
        return Call("GET", user_path(user, "home"), views.HomePage, query)

    @Route
    def ranked_home(
        self,
        user: Id,
        *,
        limit: int = 20,
        cursor: str | None = None,
        kind: Kinds = None,
        replies: bool = True,
        reposts: bool = True,
    ) -> Call[Page[views.RankedPost]]:
        query = filter_query(kind, replies, reposts, limit=limit, cursor=cursor)
        return Call("GET", user_path(user, "home/ranked"), Page[views.RankedPost], query)

    @Route
    def new_posts(
        self, user: Id, poll: str, *, limit: int = 20, kind: Kinds = None, replies: bool = True, reposts: bool = True
    ) -> Call[views.NewPosts]:
        """Call again with the answer's `poll`: at once if it has `more`."""
        query = filter_query(kind, replies, reposts, poll=poll, limit=limit)
        return Call("GET", user_path(user, "home/new"), views.NewPosts, query)

    @Route
    def explain(
        self, user: Id, post: Id, *, rank: bool = False, kind: Kinds = None, replies: bool = True, reposts: bool = True
    ) -> Call[views.Explanation]:
        query = filter_query(kind, replies, reposts, rank=rank)
        return Call("GET", user_path(user, "home/explain", post_segment(post)), views.Explanation, query)

    @Route
    def follow(
        self, user: Id, target: Id, *, close_friend: bool = False, reposts: bool = True
    ) -> Call[views.FollowState | None]:
        """Returns None once the user follows, and the state `requested` if a private target must approve."""
        body = json_of({"close_friend": close_friend, "reposts": reposts})
        path = user_path(user, "following", segment(target, "target"))
        return Call("PUT", path, views.FollowState, body=body, headers=JSON)

    @Route
    def approve_follower(self, user: Id, follower: Id) -> Call[None]:
        return change("PUT", user_path(user, "followers", segment(follower, "follower")))

    @Route
    def remove_follower(self, user: Id, follower: Id) -> Call[None]:
        """It also rejects a request."""
        return change("DELETE", user_path(user, "followers", segment(follower, "follower")))

    @Route
    def unfollow(self, user: Id, target: Id) -> Call[None]:
        return change("DELETE", user_path(user, "following", segment(target, "target")))

    @Route
    def block(self, user: Id, target: Id) -> Call[None]:
        return change("PUT", user_path(user, "blocks", segment(target, "target")))

    @Route
    def unblock(self, user: Id, target: Id) -> Call[None]:
        return change("DELETE", user_path(user, "blocks", segment(target, "target")))

    @Route
    def mute(self, user: Id, target: Id) -> Call[None]:
        return change("PUT", user_path(user, "mutes", segment(target, "target")))

    @Route
    def unmute(self, user: Id, target: Id) -> Call[None]:
        return change("DELETE", user_path(user, "mutes", segment(target, "target")))

    @Route
    def like(self, user: Id, post: Id) -> Call[None]:
        return change("PUT", user_path(user, "likes", post_segment(post)))

    @Route
    def unlike(self, user: Id, post: Id) -> Call[None]:
        return change("DELETE", user_path(user, "likes", post_segment(post)))

    @Route
    def react(self, user: Id, post: Id, kind: str) -> Call[None]:
        return change("PUT", user_path(user, "reactions", post_segment(post), parse_word(kind, "kind")))

    @Route
    def unreact(self, user: Id, post: Id, kind: str) -> Call[None]:
        return change("DELETE", user_path(user, "reactions", post_segment(post), parse_word(kind, "kind")))

    @Route
    def list_reactions(
        self, post: Id, kind: str = LIKE, *, viewer: Id | None = None, limit: int = 20, cursor: str | None = None
    ) -> Call[Page[views.UserReaction]]:
        query = viewer_query(viewer, kind=kind, limit=limit, cursor=cursor)
        return Call("GET", f"/v1/posts/{post_segment(post)}/reactions", Page[views.UserReaction], query)

    @Route
    def list_reacted_posts(
        self, user: Id, kind: str = LIKE, *, limit: int = 20, cursor: str | None = None
    ) -> Call[Page[Post]]:
        """With the kind `bookmark`, the user's bookmarks."""
        return Call("GET", user_path(user, "reactions"), Page[Post], {"kind": kind, "limit": limit, "cursor": cursor})

    @Route
    def repost(self, user: Id, post: Id) -> Call[None]:
        return change("PUT", user_path(user, "reposts", post_segment(post)))

    @Route
    def unrepost(self, user: Id, post: Id) -> Call[None]:
        return change("DELETE", user_path(user, "reposts", post_segment(post)))

    @Route
    def list_reposts(
        self, post: Id, *, viewer: Id | None = None, limit: int = 20, cursor: str | None = None
    ) -> Call[Page[Post]]:
        query = viewer_query(viewer, limit=limit, cursor=cursor)
        return Call("GET", f"/v1/posts/{post_segment(post)}/reposts", Page[Post], query)

    @Route
    def list_follow_requests(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[ListedUser]]:
        return Call("GET", user_path(user, "follow-requests"), Page[ListedUser], {"limit": limit, "cursor": cursor})

    @Route
    def list_following(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[Followee]]:
        return Call("GET", user_path(user, "following"), Page[Followee], {"limit": limit, "cursor": cursor})

    @Route
    def list_followers(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[ListedUser]]:
        return Call("GET", user_path(user, "followers"), Page[ListedUser], {"limit": limit, "cursor": cursor})

    @Route
    def list_blocks(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[ListedUser]]:
        return Call("GET", user_path(user, "blocks"), Page[ListedUser], {"limit": limit, "cursor": cursor})

    @Route
    def list_mutes(self, user: Id, *, limit: int = 20, cursor: str | None = None) -> Call[Page[ListedUser]]:
        return Call("GET", user_path(user, "mutes"), Page[ListedUser], {"limit": limit, "cursor": cursor})

    @Route
    def get_profile(self, user: Id, *, viewer: Id | None = None) -> Call[Profile]:
        return Call("GET", user_path(user), Profile, viewer_query(viewer))

    @Route
    def get_profiles(self, users: Iterable[Id], *, viewer: Id | None = None) -> Call[views.Profiles]:
        """Up to 100, in the order asked, without those who are deleted."""
        if isinstance(users, str):
            raise InvalidValue("users: expected a list of ids, not one string")
        ids = [parse_user_id(user, "users") for user in users]
        return Call("GET", "/v1/users", views.Profiles, viewer_query(viewer, id=ids))

    @Route
    def export_user(self, user: Id) -> Call[str]:
        """What the user wrote and chose, as events, one a line."""
        return Call("GET", user_path(user, "export"), str)

    @Route
    def update_profile(
        self,
        user: Id,
        *,
        name: str | UnsetType | None = UNSET,
        avatar_url: str | UnsetType | None = UNSET,
        interests: Sequence[str] | UnsetType = UNSET,
        locked: bool | UnsetType = UNSET,
        extra: Extra | UnsetType = UNSET,
        private: bool | UnsetType = UNSET,
        muted_words: Sequence[str] | UnsetType = UNSET,
    ) -> Call[Profile]:
        changes = {"name": name, "avatar_url": avatar_url, "interests": interests, "locked": locked}
        body = json_of(changes | {"extra": extra, "private": private, "muted_words": muted_words})
        return Call("PATCH", user_path(user), Profile, body=body, headers=JSON)

    @Route
    def delete_user(self, user: Id) -> Call[None]:
        """Erases the user for good."""
        return change("DELETE", user_path(user))

    @Route
    def hide(self, post: Id) -> Call[None]:
        return change("PUT", f"/v1/posts/{post_segment(post)}/hidden")

    @Route
    def unhide(self, post: Id) -> Call[None]:
        return change("DELETE", f"/v1/posts/{post_segment(post)}/hidden")

    @Route
    def suspend(self, user: Id) -> Call[None]:
        return change("PUT", user_path(user, "suspended"))

    @Route
    def unsuspend(self, user: Id) -> Call[None]:
        return change("DELETE", user_path(user, "suspended"))

    @Route
    def publish_events(self, events: Iterable[Mapping[str, Any]]) -> Call[views.Accepted]:
        body = b"\n".join(json_of(dict(event)) for event in events)
        return Call("POST", "/v1/events", views.Accepted, body=body, headers={"Content-Type": b"application/x-ndjson"})

    @Route
    def lease_node(self) -> Call[views.NodeLease]:
        return Call("POST", "/v1/nodes", views.NodeLease)

    @Route
    def recent_authors(self, *, limit: int = 20) -> Call[Page[ListedUser]]:
        return Call("GET", "/v1/recent-authors", Page[ListedUser], {"limit": limit})

    @Route
    def status(self) -> Call[views.Status]:
        return Call("GET", "/v1/status", views.Status)

    @Route
    def metrics(self) -> Call[str]:
        return Call("GET", "/metrics", str)

    @Route
    def healthz(self) -> Call[views.Health]:
        return Call("GET", "/healthz", views.Health)

    @Route
    def readyz(self) -> Call[views.Health]:
        return Call("GET", "/readyz", views.Health)

    iter_home = AllPages(home.describe)
    iter_ranked_home = AllPages(ranked_home.describe)
    iter_posts = AllPages(list_posts.describe)
    iter_replies = AllPages(list_replies.describe)
    iter_following = AllPages(list_following.describe)
    iter_followers = AllPages(list_followers.describe)
    iter_blocks = AllPages(list_blocks.describe)
    iter_mutes = AllPages(list_mutes.describe)
    iter_thread = AllPages(get_thread.describe)
    iter_reactions = AllPages(list_reactions.describe)
    iter_reacted_posts = AllPages(list_reacted_posts.describe)
    iter_reposts = AllPages(list_reposts.describe)
    iter_follow_requests = AllPages(list_follow_requests.describe)

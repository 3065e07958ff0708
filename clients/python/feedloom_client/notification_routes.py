"""The routes of notifications."""

from datetime import datetime
from types import NoneType

from msgspec import UNSET, UnsetType

from feedloom_client.binding import AllPages, Route
from feedloom_client.calls import JSON, Call, Id, Kinds, filter_query, json_of, user_path
from feedloom_client.views import Accepted, Extra, NotificationPage, Unread


class NotificationRoutes:
    @Route
    def list_notifications(
        self, user: Id, *, kind: Kinds = None, limit: int = 20, cursor: str | None = None
    ) -> Call[NotificationPage]:
        query = filter_query(kind, replies=True, reposts=True, limit=limit, cursor=cursor)
        return Call("GET", user_path(user, "notifications"), NotificationPage, query)

    @Route
    def unread_notifications(self, user: Id) -> Call[Unread]:
        return Call("GET", user_path(user, "notifications/unread"), Unread)

    @Route
    def mark_notifications_seen(self, user: Id, until: datetime) -> Call[None]:
        """`until` is the `at` of the newest group that the user was shown."""
        return Call(
            "PUT", user_path(user, "notifications/seen"), NoneType, body=json_of({"until": until}), headers=JSON
        )

    @Route
    def send_notification(
        self, user: Id, key: Id, *, actor: Id | None = None, post: Id | None = None, extra: Extra | UnsetType = UNSET
    ) -> Call[Accepted]:
        """Sending a user the same `key` again changes nothing."""
        body = json_of({"key": key, "actor": actor, "post": post, "extra": extra})
        return Call("POST", user_path(user, "notifications"), Accepted, body=body, headers=JSON)

    iter_notifications = AllPages(list_notifications.describe)

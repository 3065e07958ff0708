"""One stream's place, across its connections."""

import math
from typing import Any

import httpx
from httpx_sse import ServerSentEvent

from feedloom_client.calls import Attempts, Call, Id, decode, user_path
from feedloom_client.errors import PollExpired
from feedloom_client.views import Post, PostReference, StreamEvent, Unread

_SILENT_SECONDS = 65  # over two heartbeats, at their slowest


class Resuming:
    def __init__(self, user: Id, poll: str | None, retries: int, filters: dict[str, Any]) -> None:
        self._path, self._poll, self._filters = user_path(user, "home/stream"), poll, filters
        self.attempts = Attempts(retries, math.inf)

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        request = Call("GET", self._path, bytes, {"poll": self._poll, **self._filters}).request(http)
        request.extensions["timeout"] |= {"read": _SILENT_SECONDS}
        return request

    def take(self, sent: ServerSentEvent) -> StreamEvent | None:
        """None for a heartbeat, or a kind of event that is newer than this client."""
        self.attempts = Attempts(math.inf, math.inf)  # a stream that has once opened rides out any outage
        if sent.event == "reset":
            raise PollExpired(sent.json()["detail"])
        self._poll = sent.id or self._poll
        if sent.event == "notifications":
            return StreamEvent("notifications", "", self._poll or "", unread=decode(sent.data, Unread).unread)
        if sent.event == "delete":
            return StreamEvent("delete", decode(sent.data, PostReference).id, sent.id)
        if sent.event in ("post", "edit"):
            post = decode(sent.data, Post)
            return StreamEvent("post" if sent.event == "post" else "edit", post.id, sent.id, post)
        return None

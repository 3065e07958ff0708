"""Feedloom's HTTP API from Python."""

from importlib import import_module
from typing import TYPE_CHECKING

from feedloom_client.errors import (
    Conflict,
    FeedloomError,
    Forbidden,
    InvalidInput,
    NotFound,
    PollExpired,
    RateLimited,
    SetupError,
    Unauthorized,
    Unavailable,
)
from feedloom_client.views import (
    Group,
    HomePage,
    MissingReply,
    Notification,
    Page,
    Post,
    PostReference,
    Profile,
    RankedPost,
    Reply,
    StreamEvent,
    Thread,
)

if TYPE_CHECKING:
    from feedloom_client.clients import AsyncClient, Client
else:
    # On first use, so that a server, which needs only the types, loads no HTTP client.
    def __getattr__(name: str) -> type:
        if name in ("AsyncClient", "Client"):
            return getattr(import_module("feedloom_client.clients"), name)
        raise AttributeError(f"module 'feedloom_client' has no attribute {name!r}")


__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "FeedloomError",
    "Forbidden",
    "Group",
    "HomePage",
    "InvalidInput",
    "MissingReply",
    "NotFound",
    "Notification",
    "Page",
    "PollExpired",
    "Post",
    "PostReference",
    "Profile",
    "RankedPost",
    "RateLimited",
    "Reply",
    "SetupError",
    "StreamEvent",
    "Thread",
    "Unauthorized",
    "Unavailable",
]

"""Feedloom: a self-hosted home-timeline service."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from feedloom.streams.publishing.delivery import Delivery, DeliveryError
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
    from feedloom.streams.publishing.publisher import Publisher
    from feedloom_client.clients import AsyncClient, Client
else:
    # On first use, so that a program that only calls the API loads no Kafka driver, and a server no HTTP client.
    _HOMES = {
        "AsyncClient": "feedloom_client",
        "Client": "feedloom_client",
        "Publisher": "feedloom.streams.publishing.publisher",
    }

    def __getattr__(name: str) -> type:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        raise AttributeError(f"module 'feedloom' has no attribute {name!r}")


__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "Delivery",
    "DeliveryError",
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
    "Publisher",
    "RankedPost",
    "RateLimited",
    "Reply",
    "SetupError",
    "StreamEvent",
    "Thread",
    "Unauthorized",
    "Unavailable",
]
__version__ = version("feedloom")

"""Feedloom: a self-hosted home-timeline service."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from feedloom.schemas.errors import (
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
from feedloom.schemas.views import HomePage, Page, Post, PostReference, Profile, RankedPost, StreamEvent
from feedloom.streams.publishing.delivery import Delivery, DeliveryError
from feedloom.streams.publishing.publisher import Publisher

if TYPE_CHECKING:
    from feedloom.client.clients import AsyncClient, Client
else:

    def __getattr__(name: str) -> type:
        """The server and the commands do without httpx, which is slow to import."""
        if name in ("AsyncClient", "Client"):
            return getattr(import_module("feedloom.client.clients"), name)
        raise AttributeError(f"module 'feedloom' has no attribute {name!r}")


__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "Delivery",
    "DeliveryError",
    "FeedloomError",
    "Forbidden",
    "HomePage",
    "InvalidInput",
    "NotFound",
    "Page",
    "PollExpired",
    "Post",
    "PostReference",
    "Profile",
    "Publisher",
    "RankedPost",
    "RateLimited",
    "SetupError",
    "StreamEvent",
    "Unauthorized",
    "Unavailable",
]
__version__ = version("feedloom")

"""Feedloom: a self-hosted home-timeline service."""

from importlib.metadata import version

from feedloom.schemas.errors import FeedloomError, InvalidInput, SetupError, Unavailable
from feedloom.streams.publishing.delivery import Delivery, DeliveryError
from feedloom.streams.publishing.publisher import Publisher

__all__ = ["Delivery", "DeliveryError", "FeedloomError", "InvalidInput", "Publisher", "SetupError", "Unavailable"]
__version__ = version("feedloom")

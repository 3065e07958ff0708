"""The list of the kinds of fact. The API, the workers, erasure, export and replay all go through it."""

from feedloom.facts.groups import GroupFacts
from feedloom.facts.interface import AnyKind
from feedloom.facts.lists import ListFacts
from feedloom.facts.notifications import NotificationFacts
from feedloom.facts.posts import PostFacts
from feedloom.facts.reactions import ReactionFacts
from feedloom.facts.relations import RelationFacts
from feedloom.facts.subscriptions import SubscriptionFacts
from feedloom.facts.users import UserFacts
from feedloom.schemas.events import Event
from feedloom.storage.repositories import Repositories
from feedloom.streams.log import Log

KINDS = (
    PostFacts,
    ReactionFacts,
    RelationFacts,
    UserFacts,
    GroupFacts,
    SubscriptionFacts,
    ListFacts,
    NotificationFacts,
)
"""Erasure goes in this order. Add a kind at the end, so that an erasure that is under way reaches it too."""


class Facts:
    def __init__(self, data: Repositories, log: Log, celebrity_threshold: int) -> None:
        self.data = data
        self.kinds: list[AnyKind] = [kind(data, log, celebrity_threshold) for kind in KINDS]
        self._by_event = {event: kind for kind in self.kinds for event in kind.event_types()}

    def kind_of(self, event: Event) -> AnyKind:
        return self._by_event[type(event)]

    def records(self, event: Event) -> bool:
        """Whether the event states a fact. `user.active` only asks for something."""
        return type(event) in self._by_event

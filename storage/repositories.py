"""Every repository over one store and one cache."""

from feedloom.schemas.bounds import Bounds
from feedloom.schemas.times import Clock
from feedloom.storage.cache import Cache
from feedloom.storage.coverage import Coverage
from feedloom.storage.entries import Inboxes, Outboxes
from feedloom.storage.erasure_marks import ErasureMarks
from feedloom.storage.generations import Generations
from feedloom.storage.landmarks import Landmarks
from feedloom.storage.members import Members
from feedloom.storage.minter import Minter
from feedloom.storage.names import Names
from feedloom.storage.post_counts import PostCounter
from feedloom.storage.posts import Posts
from feedloom.storage.progress import Progress
from feedloom.storage.reactions import Reactions
from feedloom.storage.relations import Relations
from feedloom.storage.store import Store
from feedloom.storage.users import Users


class Repositories:
    def __init__(
        self, store: Store, cache: Cache, generations: Generations, namespace: str, bounds: Bounds, clock: Clock
    ) -> None:
        self.store, self.cache, self.generations = store, cache, generations
        self.bounds, self.clock = bounds, clock
        self.names = Names(store, clock)
        self.posts = Posts(store, cache, self.names)
        self.post_counts = PostCounter(store, bounds)
        self.reactions = Reactions(store, bounds)
        self.users = Users(store, cache)
        self.erasure_marks = ErasureMarks(store)
        self.relations = Relations(store, bounds)
        self.followers = Members(store, bounds, "u", "followers")
        self.inboxes = Inboxes(store, clock)
        self.outboxes = Outboxes(store)
        self.coverage = Coverage(store, bounds, clock)
        self.progress = Progress(store, namespace)
        self.landmarks = Landmarks(store, namespace, clock)
        self.minter = Minter(store, clock)

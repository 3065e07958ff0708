"""Random events among a few users. Their times are few and out of order, so ties and late arrivals are common."""

import itertools
import random

from feedloom.schemas.times import DAY, SECOND, from_micros, system_clock
from tests.support import events

VISIBILITIES = ["public", "public", "public", "followers", "private"]
REACTION_KINDS = ["like", "love", "bookmark"]
LISTS = ["a", "a0"]
TEXTS = ["", "", "Rain and wind", "sand", "비가 와요", "C++ it is"]
MUTED_WORDS = ["AND", "비", "c++", "wet", "edit"]
COARSE_STEP = DAY // 5 + 1


class History:
    def __init__(self, rng, clock, prefix, first_id):
        self.rng, self.clock = rng, clock
        self.users = [f"{prefix}-{name}" for name in ("ann", "Ann", "bob", "민준", "42", "c d")]
        self.groups, self.tags = [f"{prefix}-club", f"{prefix}-7"], [f"{prefix}-owls", f"{prefix}-straße"]
        # Some ids lie days back, so that the outboxes of groups and tags have several periods.
        self.unused_ids = [str(first_id + number - (number % 7 << 48)) for number in rng.sample(range(500), 500)]
        self.events, self.posts = [], []
        self.earliest = clock() - 60 * DAY

    def next_event(self):
        weights = {
            self.post: 16, self.change_post: 4, self.change_follow: 10, self.change_reaction: 8,
            self.change_block_or_mute: 2, self.moderate: 2, self.change_profile: 3, self.delete_user: 0.2,
            self.change_subscription: 6, self.change_group: 1.5, self.change_list: 3, self.notify: 3,
        }  # fmt: skip
        [make] = self.rng.choices(list(weights), list(weights.values()))
        self.events.append(make() if self.posts else self.post())
        return self.events[-1]

    def post(self):
        fields = {"visibility": self.rng.choice(VISIBILITIES)}
        if self.posts and self.rng.random() < 0.03:  # a second create of one id, which links elsewhere
            earlier = self.rng.choice(self.posts)
            author, post_id = earlier.author, earlier.id
        else:
            author, post_id = self.rng.choice(self.users), self.unused_ids.pop()
        for link in self.rng.choice([[]] * 5 + [["reply_to"], ["repost_of"]] * 2 + [["reply_to", "quote_of"]]):
            fields[link] = self.some_post_id()
        if "repost_of" not in fields:
            fields |= {"text": self.rng.choice(TEXTS), "kind": self.rng.choice([None, "photo", "poll"])}
            fields |= self.rng.choice([{}, {}, {"tags": ["Wet"]}, {"mentions": self.rng.sample(self.users, 2)}])
            fields |= self.rng.choice([{}, {"tags": self.some_tags()}])
            fields |= self.rng.choice([{}, {}, {}, {"group": self.rng.choice(self.groups)}])
        self.posts.append(events.created(author, post_id, self.clock(), **fields))
        return self.posts[-1]

    def change_post(self):
        author, post_id = self.some_post_and_claimed_author()
        at = self.clock() - self.rng.randrange(100 * SECOND)
        change = self.rng.choice(
            [None, {"text": f"edit {at}"}, {"visibility": self.rng.choice(VISIBILITIES)}, {"tags": self.some_tags()}]
        )
        return events.edited(author, post_id, at, **change) if change else events.deleted(author, post_id, at)

    def change_follow(self):
        (user, target), at = self.rng.sample(self.users, 2), self.coarse_time()
        if (draw := self.rng.random()) < 0.15:
            return events.unfollowed(user, target, at)
        kind = "follow.requested" if draw < 0.3 else "follow.added"
        fields = {"reposts": at % 4 > 0, "backfill": draw > 0.9} | ({"approved": True} if 0.3 < draw < 0.45 else {})
        return events.event(kind, at, user=user, target=target, **fields)

    def change_reaction(self):
        verb, kind = self.rng.choice(["added"] * 3 + ["removed"]), self.rng.choice([None, *REACTION_KINDS])
        fields = {"user": self.rng.choice(self.users), "post": self.some_post_id()} | ({"kind": kind} if kind else {})
        fields["backfill"] = self.rng.random() < 0.1
        return events.event(f"{'reaction' if kind else 'like'}.{verb}", self.coarse_time(), **fields)

    def change_block_or_mute(self):
        kind = f"{self.rng.choice(['block', 'mute'])}.{self.rng.choice(['added', 'removed'])}"
        user, target = self.rng.sample(self.users[:4], 2)
        return events.event(kind, self.coarse_time(), user=user, target=target)

    def change_subscription(self):
        user, at, is_added = self.rng.choice(self.users), self.coarse_time(), self.rng.random() < 0.75
        if self.rng.random() < 0.5:
            kind = "member.added" if is_added else "member.removed"
            return events.event(kind, at, user=user, group=self.rng.choice(self.groups))
        tag = self.spelt(self.rng.choice(self.tags))
        return events.event("tag.followed" if is_added else "tag.unfollowed", at, user=user, tag=tag)

    def change_group(self):
        access = self.rng.choice(["open", "open", "closed", "closed", "hidden"])
        return events.event("group.updated", self.clock(), group=self.rng.choice(self.groups), access=access)

    def change_list(self):
        kind, user = self.rng.choice(["list.added"] * 3 + ["list.removed"]), self.rng.choice(self.users[2:5])
        member = {"list": self.rng.choice(LISTS), "target": self.rng.choice(self.users)}
        return events.event(kind, self.coarse_time(), user=user, **member)

    def notify(self):
        user = self.rng.choice(self.users)
        if self.rng.random() < 0.4:
            return events.event("notifications.seen", self.clock(), user=user, until=from_micros(self.coarse_time()))
        about = {"actor": self.rng.choice([None, *self.users]), "post": self.rng.choice([None, self.some_post_id()])}
        at = self.coarse_time() + len(self.events)
        return events.event("notification.sent", at, user=user, key=self.rng.choice("ab"), **about)

    def some_tags(self):
        return [self.spelt(tag) for tag in self.rng.sample(self.tags, self.rng.randrange(3))]

    def spelt(self, tag):
        return self.rng.choice([tag, tag.upper(), f"#{tag}"])

    def moderate(self):
        kind = self.rng.choice(["post.hidden", "post.unhidden", "user.suspended", "user.unsuspended"])
        if kind.startswith("user"):
            return events.event(kind, self.coarse_time(), user=self.users[0])
        author, post_id = self.some_post_and_claimed_author()
        return events.event(kind, self.coarse_time(), id=post_id, author=author)

    def change_profile(self):
        change = self.rng.choice(
            [
                {"name": self.rng.choice([None, f"name {len(self.events)}"]), "extra": {"bio": len(self.events)}},
                {"private": self.rng.random() < 0.6},
                {"muted_words": self.rng.sample(MUTED_WORDS, self.rng.randrange(3))},
            ]
        )
        return events.event("user.updated", self.clock(), user=self.rng.choice(self.users), **change)

    def delete_user(self):
        return events.event("user.deleted", 0, user=self.rng.choice(self.users[3:5]))

    def some_post_id(self):
        """Mostly one of a few, so that they gather reactions. At times one that is yet to come."""
        return self.rng.choice([post.id for post in self.posts[:4] * 2 + self.posts[-4:]] + self.unused_ids[-1:])

    def some_post_and_claimed_author(self):
        post = self.rng.choice(self.posts)
        return self.rng.choice([post.author] * 4 + [self.rng.choice(self.users)]), post.id

    def coarse_time(self):
        """They span some days, by which notifications are grouped."""
        return self.earliest + (self.rng.randrange(8) + len(self.events) // 30) * COARSE_STEP


def history_of(count, seed=1):
    """For a site that other tests share, so its names and ids are new each time."""
    ticks = itertools.count(system_clock() - 60 * SECOND)
    history = History(random.Random(seed), lambda: next(ticks), events.unique("sim"), events.new_post_id() - 10**12)
    for _ in range(count):
        history.next_event()
    return history

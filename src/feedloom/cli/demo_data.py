"""Made-up follows, profiles, posts and reactions for the demo."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from feedloom.schemas.events import (
    Event,
    FollowAdded,
    FollowRequested,
    GroupUpdated,
    ListAdded,
    MemberAdded,
    PostCreated,
    TagFollowed,
    UserUpdated,
    reaction_event,
)
from feedloom.schemas.ids import LEASED_NODES, SEQUENCE_BITS, snowflake
from feedloom.schemas.times import NO_TIME, SECOND, Clock, from_micros

COMMUNITY_THRESHOLD = 100
CELEBRITY = "observatory"
LARGE_GROUP, LARGE_TAG, LIST = "notices", "weather", "our-town"

_GROUPS = ("birders", "bakers", "cyclists", "potters", "gardeners", "climbers", "readers", "sailors", "choir", "chess")
_TOWNS = 20
_FOLLOWS_EACH = 8
_SAMPLED_FOLLOWS = 20_000
_HISTORY_MICROS = 3 * 86_400 * SECOND
_UPDATES = ("New photos from", "Two places left for", "Notes from", "A date is set for", "Thanks to all who came to")
_OCCASIONS = ("the open day", "the night walk", "the spring fair", "the beginners' class", "the repair evening")
_ANSWERS = ("Count us in", "Is there parking?", "Can we bring the kids?", "We can lend a table")
_MOST_REACTIONS = 6
_REACTION_KINDS = ("like", "like", "like", "like", "love", "wow", "bookmark")
_KINDS = {"New photos from": "photo", "A date is set for": "event"}
_PRIVATE_GROUP, _MUTED_WORDS = "choir", ["parking"]


def community(rng: random.Random) -> Iterator[FollowAdded]:
    """Clubs that each follow a few others, and all follow one celebrity."""
    clubs = [f"{group}-{town}" for group in _GROUPS for town in range(1, _TOWNS + 1)]
    for club in clubs:
        for target in (CELEBRITY, *rng.sample([other for other in clubs if other != club], _FOLLOWS_EACH)):
            yield FollowAdded(v=1, at=NO_TIME, user=club, target=target)


def profiles(follows: Sequence[FollowAdded], rng: random.Random) -> Iterator[Event]:
    """For the community. The choirs are private and each has a request waiting, and the cyclists mute a word."""
    clubs, following = sorted({follow.user for follow in follows}), {(each.user, each.target) for each in follows}
    yield UserUpdated(v=1, at=NO_TIME, user=CELEBRITY, name="The Observatory", extra={"bio": "Open on clear nights"})
    for club in clubs:
        group, _, town = club.partition("-")
        yield UserUpdated(
            v=1,
            at=NO_TIME,
            user=club,
            extra={"handle": f"{group}{town}", "bio": f"The {group} of town {town}"},
            private=group == _PRIVATE_GROUP,
            muted_words=_MUTED_WORDS if group == "cyclists" else [],
        )
        if group == _PRIVATE_GROUP:
            strangers = [other for other in clubs if other != club and (other, club) not in following]
            yield FollowRequested(v=1, at=NO_TIME, user=rng.choice(strangers), target=club)


def subscriptions(follows: Sequence[FollowAdded]) -> Iterator[Event]:
    """Each kind of club has a closed group and a tag, which are pushed. All share a group and a tag that are pulled."""
    yield GroupUpdated(v=1, at=NO_TIME, group=LARGE_GROUP, name="Notices for all clubs", access="open")
    for kind in _GROUPS:
        yield GroupUpdated(v=1, at=NO_TIME, group=kind, name=f"All {kind}", access="closed")
    for club in sorted({follow.user for follow in follows}):
        kind, _, town = club.partition("-")
        yield from (MemberAdded(v=1, at=NO_TIME, user=club, group=group) for group in (LARGE_GROUP, kind))
        yield from (TagFollowed(v=1, at=NO_TIME, user=club, tag=tag) for tag in (LARGE_TAG, kind))
        for other in _GROUPS:
            yield ListAdded(v=1, at=NO_TIME, user=club, list=LIST, target=f"{other}-{town}")


class GraphSample:
    """A fair, bounded sample of the follows that it is given."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._follows: list[FollowAdded] = []
        self._seen = 0

    def add(self, follow: Event) -> None:
        if isinstance(follow, FollowAdded):
            self._seen += 1
            if self._seen <= _SAMPLED_FOLLOWS:
                self._follows.append(follow)
            elif (place := self._rng.randrange(self._seen)) < _SAMPLED_FOLLOWS:
                self._follows[place] = follow

    @property
    def authors(self) -> list[str]:
        """The more followers, the more often an author is listed."""
        return [follow.target for follow in self._follows]

    @property
    def fans(self) -> dict[str, list[str]]:
        fans = defaultdict(list)
        for follow in self._follows:
            fans[follow.target].append(follow.user)
        return fans

    @property
    def busiest_reader(self) -> str:
        return Counter(follow.user for follow in self._follows).most_common(1)[0][0]


def past_activity(sample: GraphSample, now_micros: int, rng: random.Random) -> Iterator[Event]:
    """Posts, of which followers react to some, answer some and repost some."""
    numbers, fans = itertools.count(), sample.fans
    for author in sample.authors:
        post = made_up_post(author, now_micros - SECOND - rng.randrange(_HISTORY_MICROS), next(numbers), rng)
        yield (post := _placed(post, rng))
        if rng.random() < 0.25:
            yield from reactions(post, fans[author], rng)
        if rng.random() < 0.2 and not post.group:
            at_micros = rng.randrange(post.stamp, now_micros)
            response = made_up_post(rng.choice(fans[author]), at_micros, next(numbers), rng)
            yield (response := rng.choice([reply, repost])(response, post))
            if response.reply_to and rng.random() < 0.3:
                yield reply(made_up_post(author, rng.randrange(at_micros, now_micros), next(numbers), rng), response)


def fresh_activity(authors: Sequence[str], now_micros: int, rng: random.Random) -> Iterator[Event]:
    """A post by each author, then a reply and a repost among them, so that one page shows every kind."""
    posts = [made_up_post(author, now_micros, number, rng) for number, author in enumerate([*authors, *authors[:2]])]
    originals, responses = posts[: len(authors)], posts[len(authors) :]
    yield from originals
    for post in originals:
        yield from reactions(post, authors, rng)
    for respond, response, original in zip((reply, repost), responses, reversed(originals), strict=False):
        yield respond(response, original)


def trickle(followees: Sequence[str], others: Sequence[str], clock: Clock, rng: random.Random) -> Iterator[list[Event]]:
    """For ever: a post by one of the followees, now and then a reply or a repost, and a few posts by others."""
    last = None
    while True:
        authors = [rng.choice(followees), *rng.choices(others, k=rng.randrange(4))]
        post, *rest = (made_up_post(author, clock(), number, rng) for number, author in enumerate(authors))
        if last and rng.random() < 0.25:
            yield [rng.choice([reply, repost])(post, last), *rest]
        else:
            yield [last := post, *reactions(post, followees, rng), *rest]


def _placed(post: PostCreated, rng: random.Random) -> PostCreated:
    """Now and then a club posts with a tag, or in a group."""
    kind, draw = post.author.partition("-")[0], rng.random()
    if kind not in _GROUPS or draw > 0.2:
        return post
    if draw > 0.1:
        return msgspec.structs.replace(post, tags=[LARGE_TAG if draw > 0.19 else kind])
    return msgspec.structs.replace(post, group=LARGE_GROUP if draw < 0.01 else kind)


def reactions(post: PostCreated, fans: Sequence[str], rng: random.Random) -> Iterator[Event]:
    for fan in rng.sample(fans, rng.randint(0, min(len(fans), _MOST_REACTIONS))):
        yield reaction_event(rng.choice(_REACTION_KINDS), removed=False, at=post.at, user=fan, post=post.id)


def reply(post: PostCreated, parent: PostCreated) -> PostCreated:
    text = _ANSWERS[(post.post_id + len(parent.text)) % len(_ANSWERS)]
    return msgspec.structs.replace(post, text=text, kind=None, mentions=[parent.author], reply_to=parent.id)


def repost(post: PostCreated, original: PostCreated) -> PostCreated:
    return msgspec.structs.replace(post, text="", kind=None, repost_of=original.id)


def made_up_post(author: str, at_micros: int, number: int, rng: random.Random) -> PostCreated:
    node, sequence = divmod(number, 1 << SEQUENCE_BITS)
    post_id = snowflake(at_micros // 1000, LEASED_NODES + node, sequence)
    update = rng.choice(_UPDATES)
    text, kind = f"{update} {rng.choice(_OCCASIONS)}", _KINDS.get(update)
    return PostCreated(v=1, at=from_micros(at_micros), id=str(post_id), author=author, text=text, kind=kind)

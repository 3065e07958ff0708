"""Made-up follows and posts for the demo."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator

from feedloom.schemas.events import FollowAdded, PostCreated
from feedloom.schemas.ids import LEASED_NODES, SEQUENCE_BITS, snowflake
from feedloom.schemas.times import NO_TIME, SECOND, from_micros

COMMUNITY_THRESHOLD = 100
CELEBRITY = "observatory"

_GROUPS = ("birders", "bakers", "cyclists", "potters", "gardeners", "climbers", "readers", "sailors", "choir", "chess")
_TOWNS = 20
_FOLLOWS_EACH = 8
_SAMPLED_FOLLOWS = 20_000
_HISTORY_MICROS = 3 * 86_400 * SECOND
_NEWS = ("New photos from", "Two places left for", "Notes from", "A date is set for", "Thanks to all who came to")
_OCCASIONS = ("the open day", "the night walk", "the spring fair", "the beginners' class", "the repair evening")


def community(rng: random.Random) -> Iterator[FollowAdded]:
    """Clubs that each follow a few others, and all follow one celebrity."""
    clubs = [f"{group}-{town}" for group in _GROUPS for town in range(1, _TOWNS + 1)]
    for club in clubs:
        for target in (CELEBRITY, *rng.sample([other for other in clubs if other != club], _FOLLOWS_EACH)):
            yield FollowAdded(v=1, at=NO_TIME, user=club, target=target)


class GraphSample:
    """A fair, bounded sample of the follows that pass through it."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._follows: list[FollowAdded] = []

    def watch(self, follows: Iterable[FollowAdded]) -> Iterator[FollowAdded]:
        for seen, follow in enumerate(follows):
            if seen < _SAMPLED_FOLLOWS:
                self._follows.append(follow)
            elif (place := self._rng.randrange(seen + 1)) < _SAMPLED_FOLLOWS:
                self._follows[place] = follow
            yield follow

    @property
    def authors(self) -> list[str]:
        """The more followers, the more often an author is listed."""
        return [follow.target for follow in self._follows]

    @property
    def busiest_reader(self) -> str:
        return Counter(follow.user for follow in self._follows).most_common(1)[0][0]


def past_posts(authors: Iterable[str], now_micros: int, rng: random.Random) -> Iterator[PostCreated]:
    for number, author in enumerate(authors):
        yield made_up_post(author, now_micros - SECOND - rng.randrange(_HISTORY_MICROS), number, rng)


def made_up_post(author: str, at_micros: int, number: int, rng: random.Random) -> PostCreated:
    node, sequence = divmod(number, 1 << SEQUENCE_BITS)
    post_id = snowflake(at_micros // 1000, LEASED_NODES + node, sequence)
    text = f"{rng.choice(_NEWS)} {rng.choice(_OCCASIONS)}"
    return PostCreated(v=1, at=from_micros(at_micros), id=str(post_id), author=author, text=text)

"""One cause of a notification, and the name of the group that it belongs to."""

from typing import Literal, NamedTuple, Self, cast

from feedloom.schemas.ids import created_micros
from feedloom.schemas.times import DAY

CauseKind = Literal["reaction", "repost", "follow", "follow_request", "follow_accepted", "post", "custom"]
"""A `post` is a reply, a quote or a mention. Which one is settled when it is read, since its parent may come later."""

UNTIMED = ("post", "custom")  # a post is made once, and a custom notification keeps its own time
GROUPED_BY_DAY = ("reaction", "repost", "follow")
OF_FOLLOWS: tuple[CauseKind, ...] = ("follow", "follow_request", "follow_accepted")


class Cause(NamedTuple):
    kind: CauseKind
    user: str
    """The recipient. Empty while that is the author of a post that has not been looked up."""
    actor: str
    micros: int
    post: int = 0
    detail: str = ""
    """A reaction's kind, or the digest of a custom notification's key."""

    @property
    def act(self) -> str:
        """What may be done, undone and done again. Only its first time counts."""
        if self.kind not in OF_FOLLOWS:
            return f"{self.actor}/{self.post}/{self.detail}"
        return f"{self.user}/{self.actor}" if self.kind == "follow_accepted" else f"{self.actor}/{self.user}"

    @property
    def group(self) -> str:
        match self.kind:
            case "reaction" | "repost":
                return f"{self.kind}/{self.post}/{self.micros // DAY}/{self.detail}"
            case "follow":
                return f"follow/{self.user}/{self.micros // DAY}/"
            case "post":
                return f"post/{self.post}//"
        return f"{self.kind}/{self.user}/{self.micros}/{self.detail or self.actor}"

    @classmethod
    def of_group(cls, group: str) -> Self:
        """What its causes have in common. That of a whole day has no actor, and the day's first moment."""
        name, subject, time, detail = group.split("/")
        match kind := cast(CauseKind, name):
            case "reaction" | "repost":
                return cls(kind, "", "", int(time) * DAY, int(subject), detail)
            case "follow":
                return cls(kind, subject, "", int(time) * DAY)
            case "post":
                return cls(kind, "", "", created_micros(int(subject)), int(subject))
            case "custom":
                return cls(kind, subject, "", int(time), detail=detail)
        return cls(kind, subject, detail, int(time))

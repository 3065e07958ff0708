"""The columns that may change what a row means, and so must not go unread. Patterns are for squeezed names."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from feedloom.transfer.tabular.cells import read_flag
from feedloom_client.errors import InvalidValue


@dataclass(frozen=True)
class RiskyColumn:
    names: str
    meaning: str
    field: str
    """The one to read it as."""
    harmless: Callable[[str], object]
    """Whether this case-folded cell changes nothing. A null is empty."""
    negated: bool = False
    coded: bool = False
    """Its cells are codes, which `--values` must turn into true or false."""
    unless: tuple[str, ...] = ()
    """Fields that settle the matter if the file has them."""
    dismissed_by: str = ""
    """A further field for which `--columns FIELD=` means that it is to be ignored."""
    plain: bool = False
    """Its name leaves so little doubt that `--ignore` is not advised."""
    only_if_codes: bool = False
    """It does not count if it has many values, as names and titles do."""


def _flag(cell: str, *, by_now: bool = False) -> bool | None:
    try:
        return bool(cell) and read_flag(cell, "", by_now=by_now)
    except InvalidValue:
        return None


def _is_no(cell: str) -> bool:
    return _flag(cell) is False


def _is_yes(cell: str) -> bool:
    return _flag(cell, by_now=True) is True


def _one_of(words: str) -> Callable[[str], object]:
    return re.compile(words).fullmatch


def _none_of(words: str) -> Callable[[str], object]:
    found = _one_of(words)
    return lambda cell: not found(cell)


_NO_LINK = _one_of(r"|0|0\.0|-1|t|f|true|false|none|nan|\[\]|\{\}")
_ORDINARY = "|active|live|normal|ok|published|public|visible|accepted|approved|confirmed|enabled"
_GRAVE = (
    "pending|requested|invited|waiting|rejected|declined|denied|blocked|block|muted|mute|unfollow(ed)?|cancell?ed|"
    "deleted|removed|banned|suspended|disabled|deactivated|inactive|closed|spam|hidden|private|direct|dm|draft"
)
_MODEL = r"(.*[\\:.])?"  # as in App\Models\User
_WHEN = "(at|on|date|time)?"
_POST = "(post|tweet|status|toot|comment|message|note)"
_ID = "(id|idstr|uuid|uri|key|pk|fk|ref|no)"
_FLAG = "(flag|flg|yn|ind|bool)?"
_STATE = (
    "(post|publish|publication|mod|moderation|review|approval|acceptance|workflow|aasm|follow|following|follower|"
    "connection|subscription|request|invite|friend|friendship|relation|relationship|account|user|record|row)?"
    "(status|state)(id|code|cd|name)?"
)
_TYPE = "(.*able|target|subject|object|source|follow|follower|followee|followed|edge|relation|relationship)?(type|kind)"
_FEW = "(followers|friends|members)"
_PRIVATE = f"(?!.*(key|token|notes?|email|messages?|count)$).*(private|protected|{_FEW}only|only{_FEW}).*"

_DELETED = RiskyColumn(
    ".*(delet|remov|trash|discard).*", "say which rows are deleted", "deleted", _is_no, dismissed_by="deleted_at"
)
_ENDED = RiskyColumn(
    f"(is)?(ended|end|expires?|expired|expiry|expiration|revoked|cancell?ed|undone|archived|inactive|disabled|"
    f"unfollowed|unliked|unblocked|unmuted){_WHEN}|(valid|muted|blocked)?until|validto",
    "say which rows no longer hold, or will end",
    "skip",
    _is_no,
)
_IN_FORCE = RiskyColumn(
    "(is)?(active|enabled|valid|current)", "say which rows still hold", "skip", _is_yes, negated=True
)
_SECRET = RiskyColumn(f"{_PRIVATE}|(is)?(hidden|secret|anonymous)", "say which rows must not be shown", "skip", _is_no)
_ROW_STATE = RiskyColumn(_STATE, "say which rows hold", "skip", _one_of(f"{_ORDINARY}|liked|blocked|muted"), coded=True)


def _typed(words: str) -> RiskyColumn:
    harmless = _one_of(f"|directed|{_MODEL}(user|account|person|profile|member|{words})(s|d|ed|ing|[.]added)?")
    return RiskyColumn(f"{_TYPE}|relation|relationship|action", "tell kinds of row apart", "skip", harmless, coded=True)


def risky_for_relations(verb: str) -> tuple[RiskyColumn, ...]:
    return (_DELETED, _ENDED, _IN_FORCE, _ROW_STATE, _typed(verb))


RISKY_FOR_FOLLOWS = (
    RiskyColumn(
        f"(is|has|was|follow|request)*(accepted|approved|confirmed|authori[sz]ed|following){_WHEN}{_FLAG}|"
        "approval|acceptance",
        "say which follows were accepted",
        "pending",
        _is_yes,
        negated=True,
        plain=True,
    ),
    RiskyColumn(
        ".*(pending|awaiting|unconfirmed|unapproved).*|(is|follow)?request(ed)?|(needs|requires)approval",
        "say which follows are only requested",
        "pending",
        _is_no,
        plain=True,
    ),
    RiskyColumn(
        "requested(at|on)", "say which follows are only requested", "pending", _is_no, unless=("pending", "status")
    ),
    RiskyColumn(f"(is)?(rejected|declined|denied|blocked){_WHEN}", "say which follows were refused", "skip", _is_no),
    RiskyColumn(_STATE, "say which follows were accepted", "status", _one_of(f"{_ORDINARY}|following"), plain=True),
    RiskyColumn("sign|weight|rating", "say which rows are against the target", "skip", _none_of("-.*"), coded=True),
    *(_DELETED, _ENDED, _IN_FORCE, _SECRET, _typed("follow|follower|friend")),
)
RISKY_FOR_MEMBERS = (
    RiskyColumn(
        f"(is|has|was)?(banned|ban|kicked|expelled|suspended|left|quit|departed){_WHEN}{_FLAG}|(banned|suspended)until",
        "say who is no longer a member",
        "skip",
        _is_no,
    ),
    RiskyColumn(
        "(member|membership)?(role|state|status)(name)?",
        "say who is no member",
        "skip",
        _none_of(f"{_GRAVE}|left|kicked|former|outcast|applicant"),
        coded=True,
    ),
    *(replace(each, meaning=each.meaning.replace("follows", "members")) for each in RISKY_FOR_FOLLOWS),
)
RISKY_FOR_LIKES = (
    RiskyColumn(
        "(is)?(like|liked|upvote|positive)|vote(type|flag|value)?|value|score|rating|direction|reaction(type)?",
        "say which rows are not likes",
        "skip",
        _one_of(r"t|true|y|yes|like|love|heart|up|upvote|\+?[1-9][0-9]*(\.0)?"),
        coded=True,
    ),
    RiskyColumn("(is)?(dislike|downvote)d?", "say which rows are not likes", "skip", _is_no),
    _SECRET,
    *risky_for_relations("like|favou?rite|post|status|tweet"),
)
RISKY_FOR_REACTIONS = (_SECRET, _DELETED, _ENDED, _IN_FORCE, _ROW_STATE, _typed("post|status|tweet"))
RISKY_FOR_GROUPS = (
    RiskyColumn(
        f"{_PRIVATE}|(is)?(public|open|closed|hidden|secret)|.*(privacy|visibility).*",
        "say who sees the group's posts",
        "access",
        _one_of(""),
    ),
    RiskyColumn(
        f"(group)?(type|kind)|{_STATE}",
        "say who sees the group's posts",
        "access",
        _none_of(f"{_GRAVE}|secret|open|public"),
    ),
    _DELETED,
)
RISKY_FOR_USERS = (
    RiskyColumn(_PRIVATE, "say whose posts only followers see", "private", _is_no),
    _DELETED,
    RiskyColumn(
        f"(is)?(banned|suspended|disabled|deactivated|blocked|inactive){_WHEN}|(banned|suspended)(till|until)",
        "say which users must not be shown",
        "suspended",
        _is_no,
    ),
    RiskyColumn("(is)?(active|enabled)", "say which users may be shown", "suspended", _is_yes, negated=True),
    RiskyColumn(_STATE, "say which users must not be shown", "suspended", _none_of(f"{_GRAVE}|-?[0-9]+"), coded=True),
    RiskyColumn(
        "(profile|account)?(privacy|visibility)|(is)?public",
        "say whose posts only followers see",
        "private",
        _one_of("public|everyone|open|t|true|yes"),
        coded=True,
    ),
)
RISKY_FOR_POSTS = (
    RiskyColumn(_POST + _ID, "hold the post's id", "id", _one_of(""), unless=("id",), plain=True),
    RiskyColumn(
        f"(msg|entry|item|object){_ID}|idstr|uuid|guid|pk|uri",
        "hold the post's id",
        "id",
        _one_of(""),
        unless=("id",),
    ),
    RiskyColumn(
        f"(in)?(reply|replied|replying|replies|response|responding|answer|comment)(to|of|on){_POST}?{_ID}?|(reply|replied){_POST}?{_ID}|"
        f"(reply|thread)?parent{_POST}?{_ID}?|{_POST}parent{_ID}?",
        "hold the post that is replied to",
        "reply_to",
        _NO_LINK,
        plain=True,
    ),
    RiskyColumn(f"quoted?(of{_POST}?{_ID}?|{_POST}{_ID}?|{_ID})", "hold the post that is quoted", "quote_of", _NO_LINK),
    RiskyColumn(
        f"(repost|retweet|reblog|renote|reshare|share|boost)(ed|d)?((of|from){_POST}?{_ID}?|{_POST}{_ID}?|{_ID})|"
        f"reblog|original{_POST}{_ID}?",
        "hold the post that is reposted",
        "repost_of",
        _NO_LINK,
    ),
    RiskyColumn(
        f"referenced{_POST}s?{_ID}?|reply|(post|tweet|comment)id",
        "hold the post that is replied to",
        "reply_to",
        _NO_LINK,
    ),
    RiskyColumn(
        f"(group|community|club|team|channel|forum|space|room|circle)({_ID}|slug|name)?",
        "hold the post's group",
        "group",
        _NO_LINK,
        unless=("group",),
    ),
    RiskyColumn(
        f"(full|raw|{_POST})(text|content|body)|tweet|caption", "hold the text", "text", _one_of(""), unless=("text",)
    ),
    _DELETED,
    RiskyColumn(
        f"{_PRIVATE}|(is)?(direct|dm|secret|unlisted|restricted)", "say who sees the post", "visibility", _is_no
    ),
    RiskyColumn("(is)?public", "say who sees the post", "visibility", _is_yes),
    RiskyColumn(
        ".*(privacy|audience|visibility).*|scope|access(level)?|visibleto",
        "say who sees the post",
        "visibility",
        _one_of("|public|everyone|all"),
    ),
    RiskyColumn(
        f".*draft.*|(is)?(scheduled|pending|unpublished){_WHEN}",
        "say which posts are not published",
        "skip",
        _is_no,
        dismissed_by="status",
    ),
    RiskyColumn(
        f"(is)?(published|approved|visible|active|live|enabled){_WHEN}|(publish|pub)(at|on|date)",
        "say which posts are published",
        "skip",
        _is_yes,
        negated=True,
        dismissed_by="status",
    ),
    RiskyColumn(
        f"(is|user)?(hidden|spam|banned|blocked|rejected|suspended|takendown|archived|expired|expires){_WHEN}",
        "say which posts must not be shown",
        "hidden",
        _is_no,
    ),
    RiskyColumn(_STATE, "say which posts are shown", "status", _one_of(_ORDINARY)),
    RiskyColumn(
        f"{_POST}?(type|kind)",
        "say which rows are not public posts",
        "skip",
        _none_of(f"{_GRAVE}|revision|.*(direct|private|secret|draft|unlisted|scheduled|pending|hidden|{_FEW}).*"),
        coded=True,
    ),
)
UNNAMED = RiskyColumn(
    "", "say which rows hold", "skip", _none_of(rf"{_GRAVE}|f|false|no?|0(\.0*)?|-[0-9.]+"), coded=True
)
"""For the further columns of a list with no header."""
ANY_OTHER = RiskyColumn(
    ".*",
    "say which rows must be left out",
    "skip",
    _none_of(f"{_GRAVE}|followers|friends"),
    coded=True,
    only_if_codes=True,
)
"""For a column whose name says nothing, but whose cells may."""

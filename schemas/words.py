"""What it means for a word or a phrase to stand in a text, in any script."""

import re
import unicodedata

import regex

# Korean has spaces, but its particles are joined to the word before them.
_UNSPACED = "".join(
    rf"\p{{sc={script}}}"
    for script in (
        *("Han", "Hiragana", "Katakana", "Bopomofo", "Hangul", "Yi"),
        *("Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Tai_Le", "New_Tai_Lue", "Tai_Tham", "Tai_Viet"),
    )
)
_KANA_MARKS = "\u3099\u309a\u30fc"  # Unicode gives them no one script
_SPACED = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}{_KANA_MARKS}]]"

_RUN, _ASCII_RUN = regex.compile(f"({_SPACED}+)", regex.V1), re.compile("([a-z0-9]+)")
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}{_KANA_MARKS}]").fullmatch
_TAG_SIGNS = re.compile(r"^[#\s]+")
_OPEN, _CLOSE = "\ud800", "\ud801"  # no input can hold a lone surrogate


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def fold_tag(tag: str) -> str:
    return _TAG_SIGNS.sub("", fold(tag)).rstrip()


def split_runs(folded: str) -> list[str]:
    """Every second part is a run: letters, digits and marks that belong together, and so match only as a whole."""
    return (_ASCII_RUN if folded.isascii() else _RUN).split(folded)


class FoldedText:
    """Its runs are set in brackets, so that looking for a phrase is one plain search."""

    def __init__(self, text: str) -> None:
        self._bracketed = _bracketed(fold(text))

    def has(self, folded_phrase: str) -> bool:
        """Whether it stands here with no letter, digit or mark touching it."""
        if not folded_phrase or (phrase := _bracketed(folded_phrase)) not in self._bracketed:
            return False
        # A phrase such as `c++` has no bracket at its end to keep the next run away.
        before = "" if phrase[0] == _OPEN or _IS_UNSPACED(phrase[0]) else f"(?<!{_CLOSE})"
        after = "" if phrase[-1] == _CLOSE or _IS_UNSPACED(phrase[-1]) else f"(?!{_OPEN})"
        return not (before or after) or bool(re.search(before + re.escape(phrase) + after, self._bracketed))


def _bracketed(text: str) -> str:
    parts = split_runs(text)
    parts[1::2] = [f"{_OPEN}{run}{_CLOSE}" for run in parts[1::2]]
    return "".join(parts)

"""Suggests the name that was probably meant."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")
_CLOSE = 0.75


def did_you_mean(written: str, known: Iterable[str]) -> str:
    """The question to add to a message, or "" if no known name is close."""
    folded = {name.casefold(): name for name in known}
    for match in get_close_matches(written[:200].casefold(), folded, n=5, cutoff=_CLOSE):
        # Shared words prove nothing: RackFilter is no misspelling of RamFilter.
        ours, theirs = _own_words(written, folded[match]), _own_words(folded[match], written)
        if not ours or sorted(ours) == sorted(theirs) or SequenceMatcher(None, ours, theirs).ratio() >= _CLOSE:
            return f"; did you mean {folded[match]}?"
    return ""


def _own_words(name: str, other: str) -> str:
    shared = {word.lower().removesuffix("s") for word in _WORD.findall(other)}
    return "".join(word for word in map(str.lower, _WORD.findall(name)) if word.removesuffix("s") not in shared)

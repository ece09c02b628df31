"""Finding the selectors that may match an object without trying them all."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from stowage.api.selectors import Selector

# A fact about an object: a label, or one of the pseudo-labels below. No real label key has a space.
Token = tuple[str, str]
NAMESPACE = " namespace"
OWNER = " owner"
NAME = " name"
ANY: Token = (" any", "")

K = TypeVar("K", bound=Hashable)


def anchor_choices(selector: Selector) -> list[list[Token]]:
    """Lists of tokens; whatever the selector matches has a token from each list."""
    return [[(rule.key, value) for value in rule.values] for rule in selector.requirements if rule.operator == "In"]


class Watchlist(Generic[K]):
    """Keys filed under anchors: tokens of which every object that the key cares about has at least one."""

    def __init__(self) -> None:
        self._anchors: dict[K, Sequence[Token]] = {}
        self._filed: dict[Token, set[K]] = {}

    def add(self, key: K, anchors: Iterable[Token]) -> None:
        self.discard(key)
        self._anchors[key] = tuple(set(anchors))
        for token in self._anchors[key]:
            self._filed.setdefault(token, set()).add(key)

    def discard(self, key: K) -> None:
        for token in self._anchors.pop(key, ()):
            self._filed[token].remove(key)
            if not self._filed[token]:
                del self._filed[token]

    def candidates(self, tokens: Iterable[Token]) -> set[K]:
        found: set[K] = set()
        if self._filed:
            for token in tokens:
                if token in self._filed:
                    found |= self._filed[token]
        return found

"""What a search may spend."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from stowage.api.plans import MAX_MOVES

# Ordering a move into a step and checking it takes up to this many times as long as judging it once.
_ORDERING_COST = 6


@dataclass(frozen=True, slots=True)
class Limits:
    max_moves: int = MAX_MOVES
    seconds: float = 30
    seed: int = 0
    clock: Callable[[], float] = time.monotonic


class Timer:
    """Stops the search early enough for its moves to be ordered and checked within the limit."""

    def __init__(self, limits: Limits) -> None:
        self.now = limits.clock
        self._end = self.now() + limits.seconds * 0.95
        self._judging, self._judged = 0.0, 0
        self.ran_out = False

    def set_aside(self, seconds: float) -> None:
        self._end -= seconds

    def note_judging(self, since: float) -> None:
        self._judging += self.now() - since
        self._judged += 1

    def set_aside_for(self, moves: int) -> None:
        self._end -= self._ordering(moves)

    def is_up(self, moves: float) -> bool:
        up = self.now() + self._ordering(moves) >= self._end
        self.ran_out |= up
        return up

    def _ordering(self, moves: float) -> float:
        # The first verdicts fill the caches, and say little of the rest.
        return moves * _ORDERING_COST * self._judging / max(self._judged, 50)

"""What a section measures, and how it says that a measurement is void."""

import math
from collections.abc import Sequence
from statistics import median

from stowage.errors import StowageError


class VoidRunError(StowageError):
    """The thing that was timed did not do its job, so its time means nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise VoidRunError(problem)


class Samples(dict[str, list[float]]):
    """One value a round for each measure. A measure's name ends with its unit."""

    def add(self, name: str, value: float) -> None:
        self.setdefault(name, []).append(round(value, 4))

    def add_latencies(self, name: str, seconds: Sequence[float]) -> None:
        ordered = sorted(seconds)
        self.add(f"{name}/median ms", 1000 * median(ordered))
        self.add(f"{name}/p99 ms", 1000 * ordered[math.ceil(0.99 * len(ordered)) - 1])
        self.add(f"{name}/longest ms", 1000 * ordered[-1])

"""The outcome of filtering, with the reasons."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stowage.cluster import Host, Ints, Mask
from stowage.filters.base import Check, Detail
from stowage.logs import printable

_LONGEST_REASON = 400


class Refusal(NamedTuple):
    nodes: int
    filter: str
    reason: str


class Step(NamedTuple):
    """One check, as it was applied."""

    filter: str
    reason: str
    # Its verdict on every host, whatever the other steps said.
    passes: Mask
    detail: Callable[[Host], Detail] | None = None

    @property
    def message(self) -> str:
        return _message(self.filter, self.reason)

    def explain(self, host: Host) -> Detail:
        """Call it before the cluster changes."""
        return self.detail(host) if self.detail else Detail(self.reason)


@dataclass(slots=True)
class Verdict:
    candidates: Mask
    feasible: Mask
    steps: list[Step] = field(default_factory=list)
    # Set when the pod itself is at fault, whatever the host. It is then the only step.
    error: Step | None = None

    @classmethod
    def over(cls, candidates: Mask) -> "Verdict":
        return cls(candidates, candidates.copy())

    @classmethod
    def failed(cls, candidates: Mask, filter_name: str, reason: str) -> "Verdict":
        step = Step(filter_name, reason, np.zeros_like(candidates))
        return cls(candidates, step.passes, [step], step)

    def apply(self, filter_name: str, check: Check) -> None:
        if check.waivable and not (self.feasible & check.passes).any():
            return
        self.feasible &= check.passes
        # The mask may be a cached column, which changes in place.
        self.steps.append(Step(filter_name, check.reason, check.passes.copy(), check.detail))

    def first_failures(self) -> Ints:
        """For each row, the index of the first step that it fails, or -1."""
        failures = np.full(len(self.feasible), -1, dtype=np.int64)
        for index in reversed(range(len(self.steps))):
            failures[~self.steps[index].passes] = index
        return failures

    def refusal(self, row: int) -> Step | None:
        return next((step for step in self.steps if not step.passes[row]), None)

    def refusals(self) -> tuple[Refusal, ...]:
        """The checks that are the first to refuse some candidate, the one that refuses most first."""
        tally: Counter[tuple[str, str]] = Counter()
        counts = np.bincount(self.first_failures()[self.candidates & ~self.feasible]).tolist()
        for step, count in zip(self.steps, counts, strict=False):
            tally[step.filter, step.reason] += count
        return tuple(Refusal(count, *why) for why, count in tally.most_common() if count)

    def summary(self) -> str:
        """Why no host is left, in the manner of a FailedScheduling event."""
        if self.error:
            return self.error.message
        total = np.count_nonzero(self.candidates)
        reasons = "; ".join(f"{count} {_message(name, reason)}" for count, name, reason in self.refusals())
        return f"0/{total} nodes are available: {reasons}" if total else "there are no nodes"


def _message(filter_name: str, reason: str) -> str:
    return printable(f"{filter_name}: {reason}"[:_LONGEST_REASON])

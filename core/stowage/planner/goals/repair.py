"""Ending the violations that an audit finds."""

from collections.abc import Sequence
from typing import ClassVar

from stowage.analysis.audit import find_violations, unchecked_by
from stowage.analysis.auditor import Auditor
from stowage.api import plans
from stowage.api.plans import Blocked, Step
from stowage.filters.violation import Violation
from stowage.planner.board import Board, Stage
from stowage.planner.breaches import Breach, mend
from stowage.planner.goals.base import Goal, Outcome, portion
from stowage.planner.stuck import blocked, why_stopped, why_stuck

_MOST_NAMED = 5


class Repair(Goal):
    name: ClassVar[plans.Goal] = "repair"

    def __init__(self) -> None:
        self._before: list[Violation] = []

    def search(self, board: Board) -> list[Stage]:
        auditor, started = Auditor(board.cluster, board.mover.pods), board.timer.now()
        self._before = find_violations(auditor)
        # The plan is audited too.
        board.timer.set_aside(board.timer.now() - started)
        mend(board, auditor, self._before)
        return [Stage(board.hops)]

    def assess(self, board: Board, steps: Sequence[Step]) -> Outcome:
        auditor, before = Auditor(board.cluster, board.mover.pods), len(self._before)
        after = find_violations(auditor) if steps else self._before
        reasons: dict[tuple[str, str], Blocked] = {}
        for violation in after:
            reasons |= {(each.namespace, each.pod): each for each in _blocked(board, auditor, violation)}
        summary = "No rule is broken"
        if before or after:
            summary = f"Repairs {portion(max(before - len(after), 0), before, 'violation')}"
        counts = {"Violations": (before, len(after))}
        return Outcome(not after, summary, list(reasons.values()), counts, list(unchecked_by(auditor)))


def _blocked(board: Board, auditor: Auditor, violation: Violation) -> list[Blocked]:
    breach = Breach(board, auditor, violation)
    if board.timer.ran_out:
        return [blocked(pod, f"{violation.subject}: {why_stopped(board)}") for pod in breach.pods[:1]]
    if offenders := breach.offenders():
        whys = ((pod, why_stuck(board, pod) or "moving it would not be enough") for pod in offenders[:_MOST_NAMED])
        return [blocked(pod, f"{violation.subject} stays in breach: {why}") for pod, why in whys]
    return [blocked(pod, f"no move helps: {violation.subject} {violation.message}") for pod in violation.pods[:1]]

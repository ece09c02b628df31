"""Repairing rules, undoing drift and relieving the fullest hosts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stowage.analysis.auditor import Auditor
from stowage.analysis.drift import Drift, find_drift
from stowage.api.plans import Step
from stowage.cluster import Group, Mask, PodInfo, PodQuery
from stowage.engine.tiers import preferences, soft_groups
from stowage.inventory.capacity import CPU, RAM, size_on
from stowage.planner.board import Board, Stage
from stowage.planner.choosers import loads, ranked, shares
from stowage.planner.goals.base import Outcome, portion
from stowage.planner.goals.repair import Repair
from stowage.planner.stuck import blocked, why_stopped, why_stuck
from stowage.text import counted

# A host is relieved while it is this much fuller than the cluster, and only by hosts that stay this much below it.
_TOLERANCE = 0.05
_LEAST_RELIEF = 0.005


class Rebalance(Repair):
    """No move undoes another's work, so the search ends, and one that follows it finds nothing to do."""

    name = "rebalance"

    def __init__(self) -> None:
        super().__init__()
        self._drifted = 0
        self._relieved: set[str] = set()

    def search(self, board: Board) -> list[Stage]:
        auditor, started = Auditor(board.cluster, board.mover.pods), board.timer.now()
        self._drifted = len(_all_drift(auditor))
        board.timer.set_aside(board.timer.now() - started)
        super().search(board)
        start, before = board.mark(), None
        while len(board.hops) != before:
            before = len(board.hops)
            for _, group in sorted(board.cluster.groups.items()):
                while not board.out_of_time() and any(_settle(board, each) for each in _drift(auditor, group)):
                    pass
            self._relieved |= _relieve(board)
        board.straighten(start)
        return [Stage(board.hops)]

    def assess(self, board: Board, steps: Sequence[Step]) -> Outcome:
        repaired, drift = super().assess(board, steps), _all_drift(Auditor(board.cluster, board.mover.pods))
        parts = [repaired.summary] if any(repaired.counts["Violations"]) else []
        if self._drifted:
            parts.append(f"Restores {portion(max(self._drifted - len(drift), 0), self._drifted, 'soft group')}")
        if relieved := self._relieved & {move.source for step in steps for move in step.moves}:
            parts.append(f"Relieves {counted(len(relieved), 'host')}")
        whys = ((each, why_stuck(board, each.pod) or "no better place was found") for each in drift)
        reasons = [blocked(each.pod, f"ServerGroup {each.group} has drifted: {why}") for each, why in whys]
        stopped = why_stopped(board)
        return replace(
            repaired,
            met=repaired.met and not drift and not stopped,
            summary=". ".join([*parts, *filter(None, [stopped.capitalize()])]) or "No move would improve the balance",
            blocked=repaired.blocked + reasons,
            counts=repaired.counts | {"Soft groups adrift": (self._drifted, len(drift))},
        )


def _drift(auditor: Auditor, group: Group) -> list[Drift]:
    return [each for each in find_drift(auditor, group) if each]


def _all_drift(auditor: Auditor) -> list[Drift]:
    return [each for _, group in sorted(auditor.cluster.groups.items()) for each in _drift(auditor, group)]


def _settle(board: Board, drift: Drift) -> bool:
    """Move one member to a domain that its soft groups prefer."""

    def choose(pod: PodInfo, passes: Mask) -> int | None:
        rows = np.append(passes.nonzero()[0], board.row(pod))
        scores = soft_groups(board.mover.request(pod), board.cluster, rows)
        return ranked(board)(pod, passes) if scores is not None and scores.max() > scores[-1] else None

    verb = "gathers" if drift.group.together else "spreads"
    reason = f"{verb} ServerGroup {drift.group.name}"
    if board.move(board.now(drift.pod), reason, choose):
        return True
    return any(board.move(pod, reason, choose) for pod in sorted(board.cluster.pods.select(drift.group.query), key=str))


def _relieve(board: Board) -> set[str]:
    """Take pods off the fullest host until it is not, and so on. Returns the hosts that were relieved."""
    cluster, relieved = board.cluster, set()
    serving = cluster.in_service()
    usual = max(each.used(cluster)[serving].sum() / max(each.limit(cluster)[serving].sum(), 1) for each in (CPU, RAM))
    due = serving.copy()
    while (load := loads(cluster) * due).max() > usual + _TOLERANCE and not board.out_of_time():
        row = int(load.argmax())
        if _shed(board, row, serving):
            relieved.add(cluster.hosts.names[row])
        else:
            due[row] = False
    return relieved


def _shed(board: Board, row: int, serving: Mask) -> bool:
    cluster, host = board.cluster, board.cluster.hosts.at(row)
    share, limits = shares(cluster)[:, row], np.maximum([each.limit(cluster)[row] for each in (CPU, RAM)], 1)
    options: list[tuple[float, int, PodInfo, Mask]] = []
    for pod in board.tenants([host.name]):
        after = float((share - size_on(host, pod, cluster.config)[:2] / limits).max())
        load = loads(cluster, pod)
        within = serving & (load <= share.max() - _TOLERANCE)
        if after <= share.max() - _LEAST_RELIEF and within.any():
            options.append((max(after, load[within].min()), len(options), pod, within))

    def choose(pod: PodInfo, passes: Mask) -> int | None:
        rows, request = np.append(passes.nonzero()[0], row), board.mover.request(pod)
        for tier in (soft_groups, preferences):
            if (scores := tier(request, cluster, rows)) is not None:
                rows = rows[scores >= scores[-1]]
        rows = rows[:-1]
        # Of hosts that are about as empty, one with few of the pod's siblings.
        siblings = cluster.pods.counts(PodQuery((), owner=pod.owner, skip_terminating=True))[rows] if pod.owner else 0
        return int(rows[(loads(cluster, pod)[rows] + _TOLERANCE * siblings).argmin()]) if len(rows) else None

    return any(board.move(pod, f"relieves {host.name}", choose, within) for _, _, pod, within in sorted(options))

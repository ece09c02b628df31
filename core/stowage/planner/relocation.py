"""Moving a pod that has no room as things stand: by moving others first, or with the whole of its group."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from stowage.cluster import Group, Host, Ints, Mask, PodInfo
from stowage.engine.verdict import Verdict
from stowage.engine.victims import VictimFinder
from stowage.planner.board import Board, Chooser
from stowage.planner.choosers import loads, ranked, tightest
from stowage.planner.mover import is_bonding, largest_first
from stowage.planner.validity import arriving

# Sets of victims that are looked for: for one pod in all, and on one host.
EFFORT = 48
_SETS_A_HOST = 3
_MOST_DOMAINS = 8


def relocate(
    board: Board, pod: PodInfo, reason: str, choose: Chooser, within: Mask | None = None, effort: int = EFFORT
) -> bool:
    """Move the pod by any means. If that fails, nothing has moved."""
    if board.move(pod, reason, choose, within):
        return True
    if board.why_fixed(pod) or board.is_spent() or not pod.owner_kind:
        return False
    if _Room(board, effort).make(pod, within, lambda host: board.move_to(pod, host.name, reason)):
        return True
    groups = (each for each in board.cluster.groups_of(pod) if is_bonding(each) and each.spec.split_during_moves)
    return any(transfer(board, group, pod, reason, within) for group in groups)


def seat(board: Board, pod: PodInfo, within: Mask | None = None, split: Collection[Group] = ()) -> PodInfo | None:
    """Keep room for a pod, by moving others if need be. Returns the stand-in that is then counted there."""
    seated: list[PodInfo] = []

    def sit(passes: Mask) -> bool:
        with board.mover.lifted(pod) as snapshot:
            passes = board.targets(pod, board.mover.judge(pod, split), passes)
            row = ranked(board)(pod, passes) if passes.any() else None
            new = None if row is None else board.mover.claim(snapshot, pod, board.cluster.hosts.at(row))
        if new:
            seated.append(arriving(new))
            board.snapshot.add_pod(seated[0])
        return bool(new)

    if not sit(board.cluster.hosts.live if within is None else within):
        _Room(board, EFFORT, split).make(pod, within, lambda host: sit(board.mask([host.name])))
    return seated[0] if seated else None


def transfer(board: Board, group: Group, pod: PodInfo, reason: str, within: Mask | None = None) -> bool:
    """Take the pod and its peers, in a group that may be split, to a domain where all of them fit."""
    cluster = board.cluster
    members = sorted(
        (each for each in cluster.pods.select(group.peers(pod)) if not each.terminating), key=largest_first
    )
    if any(map(board.why_fixed, members)):
        return False
    domains = cluster.group_domains(group.spec.topology_key).copy()
    with board.mover.lifted(pod):
        hosts = hopeful(board, pod, board.mover.judge(pod, [group]), within)
    room = np.bincount(domains, weights=hosts * np.maximum(1.001 - loads(cluster), 0.001))
    room[[0, domains[board.row(pod)]]] = 0
    candidates = [domains == each for each in np.argsort(-room, kind="stable")[:_MOST_DOMAINS] if room[each]]

    def take_to(inside: Mask, making_room: bool) -> bool:
        rest = [each for each in members if not inside[board.row(each)]]
        if making_room:
            seats = [seat(board, each, inside, [group]) for each in rest]
            for each in filter(None, seats):
                board.snapshot.remove_pod(each.uid)
            rest = [each for each in map(board.now, members) if not inside[board.row(each)]]
        with cluster.snapshot() as snapshot:
            placed = board.mover.gather(snapshot, group, rest, inside & ~board.closed) or []
        with_group = f"goes with the rest of ServerGroup {group.name}"
        moved = (
            board.move_to(board.now(new), new.node, reason if new.uid == pod.uid else with_group) for new in placed
        )
        return bool(placed) and all(moved) and (within is None or bool(within[board.row(board.now(pod))]))

    for making_room in (False, True):
        for inside in candidates:
            mark = board.mark()
            if take_to(inside, making_room):
                return True
            board.undo(mark)
    return False


def hopeful(board: Board, pod: PodInfo, verdict: Verdict, within: Mask | None = None) -> Mask:
    """The other hosts that would pass if pods left them."""
    return board.targets(pod, replace(verdict, feasible=verdict.open_to_eviction()), within)


def _failures(verdict: Verdict) -> Ints:
    found: Ints = np.sum([~step.passes for step in verdict.steps], axis=0)
    return found


class _Room:
    """Chains of moves, in which each pod takes the room that the next ones leave."""

    def __init__(self, board: Board, effort: int, split: Collection[Group] = ()) -> None:
        self._board, self._effort, self._split = board, effort, split
        self._left = 0

    def make(self, pod: PodInfo, within: Mask | None, enter: Callable[[Host], bool]) -> bool:
        """Clear a host for the pod, and `enter` it. Short chains are tried first."""
        for depth in (1, 2):
            self._left = self._effort // 2
            if self._chain(pod, within, enter, depth, frozenset([pod.uid])):
                return True
        return False

    def _chain(
        self, pod: PodInfo, within: Mask | None, enter: Callable[[Host], bool], depth: int, busy: frozenset[str]
    ) -> bool:
        board = self._board
        with board.mover.lifted(pod):
            verdict = board.mover.judge(pod, self._split)
            rows = hopeful(board, pod, verdict, within).nonzero()[0]
            nearest = np.lexsort((loads(board.cluster, pod)[rows], _failures(verdict)[rows])) if len(rows) else rows
        for host in map(board.cluster.hosts.at, rows[nearest].tolist()):
            stuck = set(busy)
            for _ in range(_SETS_A_HOST):
                if self._left <= 0 or board.is_spent():
                    return False
                victims = self._victims(pod, host, stuck)
                if not victims:
                    break
                mark = board.mark()
                failed = next((each for each in victims if not self._evict(each, pod, host, depth, busy)), None)
                if failed is None and enter(host):
                    return True
                board.undo(mark)
                stuck.add((failed or victims[0]).uid)
        return False

    def _victims(self, pod: PodInfo, host: Host, stuck: set[str]) -> list[PodInfo]:
        board, mover = self._board, self._board.mover
        self._left -= 1
        mover.judged += len(board.cluster.pods_on(host))

        def may_move(other: PodInfo) -> bool:
            return other.uid in mover.pods and other.uid not in stuck and not board.why_fixed(other)

        with mover.lifted(pod):
            finder = VictimFinder(mover.engine.chain, board.cluster, mover.request(pod, self._split), may_move)
            return sorted(finder.on(host) or (), key=largest_first)

    def _evict(self, victim: PodInfo, pod: PodInfo, host: Host, depth: int, busy: frozenset[str]) -> bool:
        board, reason = self._board, f"makes room for {pod}"
        if board.now(victim) is not victim:
            return True
        away = ~board.mask([host.name])
        if victim.node != host.name or board.cluster.groups_of(victim) or victim.rules.anti_affinity:
            # A victim must also leave the domain that it cannot share with the pod.
            with board.mover.lifted(victim) as snapshot:
                alone = _failures(board.mover.judge(victim))
                snapshot.add_pod(arriving(pod.on(host.name)))
                away &= _failures(board.mover.judge(victim)) <= alone
        if board.move(victim, reason, tightest(board, soft=True), away):
            return True

        def enter(other: Host) -> bool:
            return board.move_to(victim, other.name, reason)

        return depth > 1 and self._chain(victim, away, enter, depth - 1, busy | {victim.uid})

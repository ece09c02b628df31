"""Going through a history one write at a time."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from chaos.checker.evictions import Evictions
from chaos.checker.moves import MOVED_BY_PLANS, Moves
from chaos.checker.places import Places
from chaos.checker.resources import double_bookings
from chaos.checker.rules import broken_rules
from chaos.checker.state import Object, State, full_name, labels_of, priority_of, uid_of
from chaos.checker.waiting import left_waiting

# A watch event's type, and its object.
Event = tuple[str, Object]


@dataclass
class Findings:
    events: int = 0
    created: int = 0
    placed: int = 0
    evicted: int = 0
    places_kept: int = 0
    resized: int = 0
    moved: int = 0
    violations: list[str] = field(default_factory=list)
    double_bookings: list[str] = field(default_factory=list)
    left_waiting: list[str] = field(default_factory=list)
    wrong_evictions: list[str] = field(default_factory=list)
    lost_places: list[str] = field(default_factory=list)
    wrong_moves: list[str] = field(default_factory=list)


def replay(events: Iterable[Event], quiet_versions: Iterable[int]) -> Findings:
    """Judge every placement and eviction against the cluster just before it, and pending pods at `quiet_versions`.

    All kinds share one etcd, so their resourceVersions put the writes in their true order.
    """
    judge, quiet = _Judge(), deque(sorted(quiet_versions))
    for change, obj in sorted(events, key=lambda event: _version(event[1])):
        while quiet and quiet[0] < _version(obj):
            judge.waiting(quiet.popleft())
        judge.write(change, obj)
    for version in quiet:
        judge.waiting(version)
    return judge.findings


def _version(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])


class _Judge:
    def __init__(self) -> None:
        self.findings = Findings()
        self._state, self._places, self._moves = State(), Places(), Moves()
        self._evictions = Evictions(self._moves)
        self._bound: set[str] = set()
        self._created_at: dict[str, int] = {}
        # For each running pod that was resized: when it first was, and the pod before that.
        self._resized: dict[str, tuple[int, Object]] = {}

    def waiting(self, version: int) -> None:
        self.findings.left_waiting += [f"version {version}: {problem}" for problem in left_waiting(self._state)]
        self.findings.wrong_moves += [f"version {version}: {each}" for each in self._moves.unfinished(self._state)]

    def write(self, change: str, obj: Object) -> None:
        findings, deleted = self.findings, change == "DELETED"
        findings.events += 1
        if obj["kind"] == "Pod":
            findings.created += change == "ADDED"
            self._pod(obj, deleted)
        elif obj["kind"] == "PersistentVolumeClaim" and (deleted or "deletionTimestamp" in obj["metadata"]):
            self._places.claim_went(obj)
        self._state.apply(obj, deleted)
        findings.evicted, findings.places_kept = len(self._evictions.evicted), self._places.kept

    def _pod(self, pod: Object, deleted: bool) -> None:
        state, uid, version = self._state, uid_of(pod), _version(pod)
        self._created_at.setdefault(uid, version)
        self.findings.wrong_evictions += [
            f"version {version}: {each}" for each in self._evictions.judge(state, pod, deleted)
        ]
        node, before = pod["spec"].get("nodeName"), state.placed.get(uid)
        if node and uid not in self._bound:
            self._bound.add(uid)
            self._evictions.overtake(state, pod, priority_of(pod), {node})
            self._placement(pod)
        elif before and deleted:
            self._resized.pop(uid, None)
            self._places.pod_went(state, before)
        elif before and before["spec"]["containers"] != pod["spec"]["containers"]:
            # No scheduler is asked, so it may take anyone's room.
            self.findings.resized += 1
            self._resized.setdefault(uid, (version, before))
            self._places.forfeit(state, pod, math.inf)
            self._evictions.overtake(state, pod, math.inf, {node})

    def _placement(self, pod: Object) -> None:
        state, findings, name = self._state, self.findings, pod["spec"]["nodeName"]
        findings.placed += 1
        where, node = f"version {_version(pod)}: {full_name(pod)} on {name}", state.get("Node", name)
        if node is None:
            findings.violations.append(f"{where}: there is no such node")
            return
        if MOVED_BY_PLANS in labels_of(pod):
            findings.wrong_moves += [f"version {_version(pod)}: {each}" for each in self._moves.placed(state, pod)]
            findings.moved = self._moves.arrived
        # A pod that was there before a resize may have had its Binding on the way.
        raced = [old for at, old in self._resized.values() if at > self._created_at[uid_of(pod)]]
        with state.excluding([state.placed[uid_of(old)] for old in raced]), state.including(raced):
            findings.violations += [f"{where}: {problem}" for problem in broken_rules(state, pod, node)]
            findings.double_bookings += [f"{where}: {problem}" for problem in double_bookings(state, pod, node)]
            findings.lost_places += [f"{where}: {problem}" for problem in self._places.taken_by(state, pod, node)]

"""Going through a history one write at a time."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from chaos.checker.resources import double_bookings
from chaos.checker.rules import broken_rules
from chaos.checker.state import Object, State, name_of, namespace_of
from chaos.checker.waiting import left_waiting

# A watch event's type, and its object.
Event = tuple[str, Object]


@dataclass
class Findings:
    events: int = 0
    created: int = 0
    placed: int = 0
    violations: list[str] = field(default_factory=list)
    double_bookings: list[str] = field(default_factory=list)
    left_waiting: list[str] = field(default_factory=list)


def replay(events: Iterable[Event], quiet_versions: Iterable[int]) -> Findings:
    """Judge every placement against the cluster just before it, and the pending pods at each of `quiet_versions`.

    All kinds share one etcd, so their resourceVersions put the writes in their true order.
    """
    state, findings, quiet = State(), Findings(), deque(sorted(quiet_versions))
    seen_bound: set[str] = set()
    for change, obj in sorted(events, key=_version):
        while quiet and quiet[0] < _version((change, obj)):
            _judge_waiting(state, quiet.popleft(), findings)
        findings.events += 1
        if obj["kind"] == "Pod":
            findings.created += change == "ADDED"
            if "nodeName" in obj["spec"] and obj["metadata"]["uid"] not in seen_bound:
                seen_bound.add(obj["metadata"]["uid"])
                _judge_placement(state, obj, findings)
        state.apply(obj, deleted=change == "DELETED")
    for version in quiet:
        _judge_waiting(state, version, findings)
    return findings


def _version(event: Event) -> int:
    return int(event[1]["metadata"]["resourceVersion"])


def _judge_placement(state: State, pod: Object, findings: Findings) -> None:
    findings.placed += 1
    name = pod["spec"]["nodeName"]
    where = f"version {pod['metadata']['resourceVersion']}: {namespace_of(pod)}/{name_of(pod)} on {name}"
    node = state.get("Node", name)
    if node is None:
        findings.violations.append(f"{where}: there is no such node")
        return
    findings.violations += [f"{where}: {problem}" for problem in broken_rules(state, pod, node)]
    findings.double_bookings += [f"{where}: {problem}" for problem in double_bookings(state, pod, node)]


def _judge_waiting(state: State, version: int, findings: Findings) -> None:
    findings.left_waiting += [f"version {version}: {problem}" for problem in left_waiting(state)]

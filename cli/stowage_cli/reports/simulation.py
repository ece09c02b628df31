"""Placing pods one after another, as the scheduler and the extender would."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from stowage.api import keys
from stowage.api.objects import Pod
from stowage.cluster import Mask
from stowage.engine import Verdict
from stowage.text import counted, few
from stowage_cli.reports.progress import progress_bar
from stowage_cli.reports.scene import Scene

# Refusals that the placing of other pods can lift.
_PASSING = ("HeldRoom", "NominatedPods", "InitialSize", "PodTopologySpread")


class Refusal(NamedTuple):
    nodes: int
    filter: str
    reason: str


@dataclass(frozen=True, slots=True)
class Outcome:
    pod: Pod
    node: str | None = None
    reason: str | None = None
    # Empty when the pod itself is at fault.
    refusals: tuple[Refusal, ...] = ()
    worth_retrying: bool = False

    def as_json(self) -> dict[str, object]:
        meta = self.pod.metadata
        return {"namespace": meta.namespace, "name": meta.name, "node": self.node, "reason": self.reason}


def simulate(scene: Scene, pods: Sequence[Pod], until: Pod | None = None, gone: Mask | None = None) -> list[Outcome]:
    """Place the pods in order, then try again those that waited for a later one, as the scheduler does.

    With `until`, stop just before that pod is placed or is refused for good. Reasons leave out the `gone` nodes.
    """
    outcomes: dict[str, Outcome] = {}
    with progress_bar(len(pods)) as show:
        waiting, moved = pods, True
        while waiting and moved:
            moved, again = False, list[Pod]()
            for pod in waiting:
                outcome = _place(scene, pod, gone, reserve=pod is not until)
                if pod is until and not outcome.worth_retrying:
                    return list(outcomes.values())
                outcomes[pod.metadata.uid] = outcome
                moved |= bool(outcome.node and again)
                again += [pod] if outcome.worth_retrying else []
                show(len(outcomes))
            waiting = again
    return list(outcomes.values())


def place_first(scene: Scene, wanted: bool) -> None:
    """For the reports that look at placed pods: place those of the files, or say that they are left out."""
    if wanted:
        if left := sum(not outcome.node for outcome in simulate(scene, scene.unplaced)):
            scene.notes.append(f"{counted(left, 'pod')} of the files found no node; `stowage simulate` says why")
    elif new := sum(map(is_new, scene.unplaced)):
        scene.notes.append(f"left out: {counted(new, 'unplaced pod')} of the files. Add --simulate to place them.")


def preemption_notes(scene: Scene, refused: Sequence[Pod]) -> list[str]:
    lowest = min((pod.priority for pod in scene.cluster.pods), default=float("inf")) if refused else 0
    if names := [str(pod) for pod in refused if pod.spec.priority > lowest]:
        return [f"not modelled: preemption, which may make room for {few(names, 2)} by evicting pods of lower priority"]
    return []


def is_new(pod: Pod) -> bool:
    """Whether it is yet to be created, rather than Pending in a cluster or a dump of one."""
    return not pod.metadata.resource_version


def gates(pod: Pod) -> str:
    return ", ".join(gate.name for gate in pod.spec.scheduling_gates)


def _place(scene: Scene, pod: Pod, gone: Mask | None, reserve: bool) -> Outcome:
    if pod.spec.scheduling_gates:
        return Outcome(pod, reason=f"SchedulingGated: the pod waits for its scheduling gates: {gates(pod)}")
    cluster = scene.cluster
    decision = scene.engine.decide(pod, final=True)
    if not len(decision.ranking.rows):
        verdict = decision.verdict
        return _refused(pod, verdict if gone is None else replace(verdict, candidates=verdict.candidates & ~gone))
    node = cluster.hosts.names[decision.ranking.shortlist(1)[0]]
    if reserve:
        placement = scene.engine.reserve(pod, node)
        if placement.node is None:
            return Outcome(pod, reason=placement.reason)
        # It will have started before long, so it must not count against max_io_ops_per_host for ever.
        cluster.reserve(msgspec.structs.replace(cluster.pods.by_uid[pod.metadata.uid], starting=False))
    return Outcome(pod, node)


def _refused(pod: Pod, verdict: Verdict) -> Outcome:
    if verdict.error:
        return Outcome(pod, reason=verdict.summary())
    tally: Counter[tuple[str, str]] = Counter()
    for step, count in zip(verdict.steps, np.bincount(verdict.first_failures()[verdict.candidates]), strict=False):
        tally[step.filter, step.reason] += int(count)
    refusals = tuple(Refusal(count, *why) for why, count in tally.most_common() if count)
    affinity = pod.spec.affinity and pod.spec.affinity.pod_affinity
    follows = bool(affinity and affinity.required) or keys.SAME_HOST in pod.metadata.annotations
    return Outcome(pod, None, verdict.summary(), refusals, follows or any(r.filter in _PASSING for r in refusals))

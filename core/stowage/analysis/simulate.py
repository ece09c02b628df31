"""Placing pods one after another, as the scheduler and the extender would."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import msgspec

from stowage.api.objects import Pod
from stowage.cluster import Mask
from stowage.engine import Engine
from stowage.engine.verdict import Refusal
from stowage.filters.base import ClearedBy
from stowage.filters.builtin import unchecked
from stowage.inventory.binding import bind_volumes

# Told how many pods are done.
Progress = Callable[[int], None]


@dataclass(frozen=True, slots=True)
class Outcome:
    pod: Pod
    node: str | None = None
    reason: str | None = None
    # Empty when the pod itself is at fault.
    refusals: tuple[Refusal, ...] = ()
    worth_retrying: bool = False
    # What was not checked, and could change the outcome.
    unchecked: tuple[str, ...] = ()


@contextmanager
def simulated(
    engine: Engine,
    pods: Sequence[Pod],
    progress: Progress | None = None,
    until: Pod | None = None,
    gone: Mask | None = None,
) -> Iterator[list[Outcome]]:
    """A snapshot with the pods placed in order. Those that waited for a later one are tried again, as they would be.

    With `until`, it stops just before that pod is placed or is refused for good. Reasons leave out the `gone` nodes.
    """
    with engine.cluster.snapshot() as snapshot:
        outcomes: dict[str, Outcome] = {}
        waiting, moved = pods, True
        while waiting and moved:
            moved, again = False, list[Pod]()
            for pod in waiting:
                outcome = place(engine, pod, gone)
                if pod is until and not outcome.worth_retrying:
                    engine.cluster.release(pod.metadata.uid)
                    moved = False
                    break
                if outcome.node:
                    bind_volumes(engine.cluster, snapshot, engine.cluster.pods.by_uid[pod.metadata.uid], pod)
                outcomes[pod.metadata.uid] = outcome
                moved |= bool(outcome.node and again)
                again += [pod] if outcome.worth_retrying else []
                if progress:
                    progress(len(outcomes))
            waiting = again
        yield list(outcomes.values())


def gates(pod: Pod) -> str:
    return ", ".join(gate.name for gate in pod.spec.scheduling_gates)


def place(engine: Engine, pod: Pod, gone: Mask | None) -> Outcome:
    """Reserve the pod's best host, as for a pod that has started. Its volume claims stay as they are."""
    if pod.spec.scheduling_gates:
        return Outcome(pod, reason=f"SchedulingGated: the pod waits for its scheduling gates: {gates(pod)}")
    cluster, placement = engine.cluster, engine.place(pod)
    if placement.node:
        # It will have started before long, so it must not count against max_io_ops_per_host for ever.
        cluster.reserve(msgspec.structs.replace(cluster.pods.by_uid[pod.metadata.uid], starting=False, ready=True))
        return Outcome(pod, placement.node, unchecked=tuple(unchecked(cluster, pod, [placement.node])))
    verdict = placement.verdict
    if verdict is None or verdict.error:
        return Outcome(pod, reason=placement.reason)
    if gone is not None:
        verdict = replace(verdict, candidates=verdict.candidates & ~gone)
    retry = verdict.may_be_cleared_by(ClearedBy.ARRIVAL)
    return Outcome(pod, None, verdict.summary(), verdict.refusals(), retry, tuple(unchecked(cluster, pod, [])))

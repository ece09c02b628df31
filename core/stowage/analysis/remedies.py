"""The smallest changes that admit a pod. Each is tried on a snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from stowage.analysis.explain import Analysis
from stowage.analysis.new_node import new_nodes
from stowage.api.objects import Pod
from stowage.cluster import Cluster
from stowage.engine import Engine, Step, Verdict
from stowage.engine.own_rules import InitialSize
from stowage.engine.victims import find_victims
from stowage.filters.base import Request
from stowage.filters.remedy import EVICT, Change, FailedCheck
from stowage.text import few

_MOST_REMEDIES = 3
_MOST_HOSTS = 8
_MOST_CHANGES = 4
_MOST_EVICTED = 5
# Decisions for each host. One that looks ahead for a whole group counts as several.
_BUDGET = 40
_LOOKAHEAD_COST = 8


class Remedy(NamedTuple):
    # All of them are needed.
    changes: tuple[Change, ...]
    # Where the pod then fits; None for a node that is to be added.
    node: str | None

    @property
    def cost(self) -> float:
        return sum(change.cost for change in self.changes)

    @property
    def kinds(self) -> frozenset[str]:
        return frozenset(change.kind for change in self.changes)


def find_remedies(engine: Engine, analysis: Analysis) -> list[Remedy]:
    if analysis.feasible or analysis.error:
        return []
    # The nearest host of each kind of miss, since its like would only repeat the advice.
    nearest: dict[frozenset[str], str] = {}
    for result in analysis.refused:
        nearest.setdefault(frozenset(failure.topic for failure in result.failures), result.host.name)
    found: list[Remedy] = []
    with engine.cluster.snapshot(without=[analysis.pod.metadata.uid]):
        for name in list(nearest.values())[:_MOST_HOSTS]:
            found += _Search(engine, name).run(analysis.pod)
    best: dict[frozenset[str], Remedy] = {}
    for remedy in sorted(found, key=lambda remedy: remedy.cost):
        if not any(kinds <= remedy.kinds for kinds in best):
            best[remedy.kinds] = remedy
    return list(best.values())[:_MOST_REMEDIES]


class _Search:
    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self._cluster = engine.cluster
        self._row = engine.cluster.hosts.rows[name]
        self._budget = _BUDGET

    def run(self, pod: Pod) -> list[Remedy]:
        found = self._clear(pod, self._judge(pod), ())
        for change in new_nodes(self._cluster, pod, self._cluster.hosts.at(self._row)):
            with _made(self._cluster, change):
                if self._judge(pod).feasible.any():
                    return [*found, Remedy((change,), None)]
        return found

    def _judge(self, pod: Pod) -> Verdict:
        verdict = self._engine.check(pod)
        self._budget -= _LOOKAHEAD_COST if verdict.steps and isinstance(verdict.steps[-1].rule, InitialSize) else 1
        return verdict

    def _clear(self, pod: Pod, verdict: Verdict, made: tuple[Change, ...]) -> list[Remedy]:
        """Clear the host's first failure in each way that works, and go on to whatever it fails then."""
        step = verdict.refusal(self._row)
        if step is None or verdict.feasible.any():
            row = self._row if step is None else int(verdict.feasible.argmax())
            return [Remedy(made, self._cluster.hosts.names[row])]
        if verdict.error or len(made) == _MOST_CHANGES:
            return []

        def times_failed(verdict: Verdict) -> int:
            return sum(each.message == step.message for each in verdict.failing(self._row))

        found = []
        for change in self._proposals(Request.of(pod, self._cluster), step):
            if self._budget <= 0:
                break
            with _made(self._cluster, change):
                changed = change.pod or pod
                after = self._judge(changed)
                if times_failed(after) < times_failed(verdict):
                    found += self._clear(changed, after, (*made, change))
        return found

    def _proposals(self, request: Request, step: Step) -> list[Change]:
        """The rule's own remedies and the removal of pods, the cheapest first."""
        host = self._cluster.hosts.at(self._row)
        failed = FailedCheck(self._cluster, request, host, step.passes, step.topic, step.explain(host).blockers)
        changes = list(step.rule.remedies(failed))
        pods = find_victims(self._engine, request, host, lambda pod: pod.priority <= request.info.priority)
        if pods and len(pods) <= _MOST_EVICTED:
            text = f"remove {', '.join(f'{pod} from {pod.node}' for pod in pods)}"
            if len({pod.node for pod in pods}) == 1:
                text = f"remove {few(pods)} from {pods[0].node}"
            changes.append(Change(text, EVICT + len(pods) / 10, "evict", without=tuple(pod.uid for pod in pods)))
        return sorted(changes, key=lambda change: change.cost)


@contextmanager
def _made(cluster: Cluster, change: Change) -> Iterator[None]:
    with cluster.snapshot(without=change.without) as snapshot:
        for obj in change.objects:
            snapshot.apply(obj)
        for pod in change.adding:
            snapshot.add_pod(pod)
        yield

"""Deciding which pending pods preempt.

kube-scheduler never asks an extender whether evictions would help. So Stowage looks at each pod that the scheduler has
marked Unschedulable without nominating it, which is after the scheduler's own preemption has had its turn.
"""

import asyncio
import logging
import time
from collections.abc import Collection, Coroutine, Iterable

from stowage.api.objects import Pod
from stowage.api.preempting import read_preempting
from stowage.cluster import PodInfo
from stowage.cluster.events import Event, PendingPodChanged
from stowage.cluster.pending_holds import preemptor_key
from stowage.engine import Engine
from stowage.engine.host_scan import cost
from stowage.engine.preemption import PREEMPTION, PreemptionSearch, may_preempt
from stowage.kube import KubeClient
from stowage_extender.annotator import PodRef
from stowage_extender.gate import ServingGate
from stowage_extender.metrics import Metrics
from stowage_extender.preemptions import Preemptions
from stowage_extender.waker import Waker

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
# The least time between two searches for one pod.
_AGAIN_SECONDS = 0.5
# How long the scheduler's nomination may take to show, and how long a pod that could not be evicted is left alone.
_NOMINATION_SECONDS = 10
_SPARED_SECONDS = 30


class Preempter:
    def __init__(
        self,
        client: KubeClient,
        engine: Engine,
        gate: ServingGate,
        waker: Waker,
        metrics: Metrics,
        scheduler_names: Collection[str],
    ) -> None:
        self._engine, self._cluster, self._gate, self._waker = engine, engine.cluster, gate, waker
        self._preemptions = Preemptions(client, engine, gate, metrics, self._spare)
        # Stowage's pods are those of these schedulers, and any that a scheduler has sent to the extender.
        self._scheduler_names = scheduler_names
        self._seen: set[str] = set()
        # The unschedulable pods: in which state of the cluster each was last searched for, and when it next may be.
        self._candidates: dict[str, tuple[int, float]] = {}
        self._left_to_scheduler: dict[str, float] = {}
        self._spared: dict[str, float] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._cluster.listeners.append(self._on_change)

    def refused(self, uid: str) -> None:
        """The scheduler has sent this pod to filter, which left it no host."""
        self._seen.add(uid)

    def yields_to_scheduler(self, pod: Pod, choices: Iterable[list[PodInfo]]) -> bool:
        """Whether the scheduler may go on to evict one of these sets. If not, Stowage has a better way or has begun."""
        uid, costs = pod.metadata.uid, [cost(victims)[:2] for victims in choices]
        self._seen.add(uid)
        if self._cluster.holds.get(preemptor_key(uid)):
            return False
        if costs and may_preempt(self._engine, pod):
            search = self._search(pod)
            search.run(self._engine.budget.allowance(pod, background=False))
            self._engine.budget.charge(pod, search.spent)
            if (own := search.best()) and own.victims and cost(own.victims)[:2] < min(costs):
                return False
        if costs:
            self._left_to_scheduler[uid] = time.monotonic() + _NOMINATION_SECONDS
        return True

    def stand_down(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                for uid in self._due():
                    await self._consider(uid)
        finally:
            self.stand_down()

    def _due(self) -> list[str]:
        """One pod of each namespace, so that they take turns: the most important that is due, and those first."""
        if not self._candidates or self._gate.problem():
            return []
        now, cluster, chosen = time.monotonic(), self._cluster, dict[str, tuple[int, float, str]]()
        if any(until < now for until in self._spared.values()):
            self._spared = {uid: until for uid, until in self._spared.items() if until >= now}
            self._candidates = dict.fromkeys(self._candidates, (-1, 0))
        for uid, (opened_at, at) in self._candidates.items():
            if (
                opened_at != cluster.opened_at
                and max(at, self._left_to_scheduler.get(uid, 0)) < now
                and uid not in self._tasks
            ):
                pod = cluster.pending[uid]
                rank = -pod.spec.priority, at, uid
                chosen[pod.metadata.namespace] = min(rank, chosen.get(pod.metadata.namespace, rank))
        return [uid for *_, uid in sorted(chosen.values())]

    async def _consider(self, uid: str) -> None:
        cluster, started = self._cluster, time.monotonic()
        if uid not in self._candidates or self._gate.problem():
            return
        pod = cluster.pending[uid]
        if record := read_preempting(pod):
            self._start(uid, self._preemptions.carry_on(PodRef.of(pod), record))
            return
        self._candidates[uid] = cluster.opened_at, started + _AGAIN_SECONDS
        if not self._is_stuck(pod):
            return
        search, worked = self._search(pod), 0.0
        while not search.run(self._engine.budget.allowance(pod, background=True)):
            worked += (spell := time.monotonic() - started)
            await asyncio.sleep(self._waker.rest_after(spell))
            started = time.monotonic()
        if uid not in self._candidates or self._left_to_scheduler.get(uid, 0) > started or self._gate.problem():
            return
        pod = cluster.pending[uid]
        self._candidates[uid] = self._candidates[uid][0], started + max(_AGAIN_SECONDS, 10 * worked)
        if (preemption := search.best()) and preemption.victims:
            self._start(uid, self._preemptions.begin(pod, self._preemptions.hold(pod, preemption)))
        elif search.found:
            # The cluster has changed under the search.
            self._candidates[uid] = -1, self._candidates[uid][1]
        await asyncio.sleep(self._waker.rest_after(time.monotonic() - started))

    def _is_stuck(self, pod: Pod) -> bool:
        """Whether the pod is Stowage's to place, may preempt, and fits nowhere."""
        ours = pod.metadata.uid in self._seen or pod.spec.scheduler_name in self._scheduler_names
        if not ours or pod.metadata.uid in self._cluster.reserved or not may_preempt(self._engine, pod):
            return False
        verdict = self._engine.check(pod, background=True)
        if verdict.unfinished and verdict.error:
            self._candidates[pod.metadata.uid] = -1, time.monotonic() + _AGAIN_SECONDS
        return not verdict.error and not verdict.feasible.any()

    def _search(self, pod: Pod) -> PreemptionSearch:
        def may_evict(victim: PodInfo) -> bool:
            return victim.uid not in self._cluster.reserved and victim.uid not in self._spared

        return PreemptionSearch(self._engine, pod, self._waker.offered(pod.metadata.uid), may_evict)

    def _spare(self, victim: PodInfo) -> None:
        self._spared[victim.uid] = time.monotonic() + _SPARED_SECONDS

    def _start(self, uid: str, work: Coroutine[None, None, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del self._tasks[uid]
            if not task.cancelled() and task.exception():
                log.error("a preemption failed", exc_info=task.exception())
            if uid in self._candidates:
                self._candidates[uid] = -1, time.monotonic() + _AGAIN_SECONDS

        self._tasks[uid] = asyncio.create_task(work)
        self._tasks[uid].add_done_callback(done)

    def _on_change(self, event: Event) -> None:
        if not isinstance(event, PendingPodChanged):
            return
        uid, pod = event.versions[0].metadata.uid, event.new
        if pod is None or pod.status.nominated_node_name:
            self._left_to_scheduler.pop(uid, None)
        if pod is None:
            self._seen.discard(uid)
        if pod and (read_preempting(pod) or (self._cluster.config[PREEMPTION] and _is_unschedulable(pod))):
            self._candidates[uid] = -1, self._candidates.get(uid, (0, 0.0))[1]
        else:
            self._candidates.pop(uid, None)


def _is_unschedulable(pod: Pod) -> bool:
    refused = any(each.type == "PodScheduled" and each.reason == "Unschedulable" for each in pod.status.conditions)
    return refused and not pod.status.nominated_node_name and not pod.metadata.deletion_timestamp

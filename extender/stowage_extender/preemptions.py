"""Carrying out one preemption: hold the room, write it down, evict, and wait until the pod is bound.

The record on the pod is written before the first eviction, so after a restart the same victims are taken up again.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from stowage.api import keys
from stowage.api.kinds import POD
from stowage.api.objects import Pod
from stowage.api.preempting import Preempting, read_preempting
from stowage.cluster import PodInfo
from stowage.cluster.group_holds import HOLD_SECONDS
from stowage.cluster.pending_holds import hold_for_preemptor, preemptor_key
from stowage.engine import Engine
from stowage.engine.preemption import Preemption, confirm
from stowage.engine.victims import is_virtual_machine, within_budget
from stowage.inventory.budgets import Disruptions
from stowage.kube import KubeClient, KubeError
from stowage.kube.client import MERGE_PATCH
from stowage.kube.evictor import Evictor, Result
from stowage.text import few
from stowage_extender.annotator import PodRef
from stowage_extender.gate import ServingGate
from stowage_extender.metrics import Metrics

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
# How long a victim may stay before it is given up on: one that a budget has come to protect, and a VM that migrates.
_BLOCKED_SECONDS = 60
_MIGRATION_SECONDS = 900
# The pod must have room for this long after its last victim has gone, however `hold_seconds` is set.
_LEAST_HOLD_SECONDS = 30


class Preemptions:
    def __init__(
        self, client: KubeClient, engine: Engine, gate: ServingGate, metrics: Metrics, spare: Callable[[PodInfo], None]
    ) -> None:
        """`spare` is told of each pod that could not be evicted."""
        self._client, self._engine, self._cluster = client, engine, engine.cluster
        self._gate, self._metrics, self._spare = gate, metrics, spare
        self._evictor = Evictor(client, "stowage-extender")

    def hold(self, pod: Pod, preemption: Preemption) -> Preempting:
        """The first step, which must follow the search with no `await`."""
        slots = {name: tuple(slots) for name, slots in preemption.slots.items()}
        record = Preempting(pod.metadata.uid, preemption.node, tuple(each.uid for each in preemption.victims), slots)
        hold_for_preemptor(self._cluster, pod, record)
        return record

    async def begin(self, pod: Pod, record: Preempting) -> None:
        """Evict only if every victim can be evicted."""
        ref, written = PodRef.of(pod), False
        try:
            running = [each for each in self._victims(record) if not each.terminating]
            rehearsals = await asyncio.gather(*map(self._evictor.rehearse, running))
            for victim, rehearsal in zip(running, rehearsals, strict=True):
                if not rehearsal.is_progress:
                    log.warning("pod %s cannot be evicted for pod %s: %s", victim, ref, rehearsal.message)
                    self._spare(victim)
            if all(each.is_progress for each in rehearsals) and not self._gate.problem():
                # The version that was planned for has no node, no nomination and no other extender's record.
                await self._write(ref, record.encode(), pod.metadata.resource_version)
                written = True
        except KubeError as error:
            log.debug("cannot begin to preempt for pod %s: %s", ref, error)
        finally:
            if not written and not read_preempting(self._cluster.pending.get(ref.uid, pod)):
                self._cluster.holds.end(preemptor_key(ref.uid))
        if written:
            self._metrics.preemptions.labels("started").inc()
            await self.carry_on(ref, record)

    async def carry_on(self, ref: PodRef, record: Preempting) -> None:
        """Returns once the pod is bound or gone, or the preemption has been given up."""
        began = left_at = time.monotonic()
        asked: set[str] = set()
        checked, needed = -1, list[PodInfo]()
        while pod := self._cluster.pending.get(ref.uid):
            now, rest = time.monotonic(), _POLL_SECONDS
            if ref.uid not in self._cluster.reserved and not self._gate.problem():
                if checked != self._cluster.revision:
                    checked, found = (
                        self._cluster.revision,
                        confirm(self._engine, pod, record.node, self._victims(record)),
                    )
                    if found is None:
                        return await self._give_up(ref, f"{record.node} would no longer take the pod")
                    needed, rest = list(found.victims), max(rest, 10 * (time.monotonic() - now))
                left_at = now if needed else left_at
                if now > left_at + max(self._cluster.config[HOLD_SECONDS], _LEAST_HOLD_SECONDS):
                    return await self._give_up(ref, f"the scheduler has not taken {record.node}")
                staying = [each for each in needed if not each.terminating]
                if overdue := [each for each in staying if now > began + _patience(each)]:
                    for each in overdue:
                        self._spare(each)
                    return await self._give_up(ref, f"{few(overdue)} could not be evicted")
                asked |= await self._evict(pod, [each for each in staying if each.uid not in asked], record.node)
            await asyncio.sleep(rest)
        return None

    async def _evict(self, pod: Pod, victims: Sequence[PodInfo], node: str) -> set[str]:
        """All of them or none, as far as can be known. Returns the uids of those that are on their way."""
        disruptions = Disruptions(self._cluster)
        if (
            not victims
            or pod.status.nominated_node_name
            or not all(within_budget(disruptions, each) for each in victims)
        ):
            return set()
        # Room has come free meanwhile, and the scheduler is about to use it.
        if self._engine.check(pod, background=True).feasible.any():
            return set()
        message = f"Preempted by pod {pod} (priority {pod.spec.priority}), which needs {node}"
        evictions = await asyncio.gather(*(self._evictor.evict(each, "Preempted", message) for each in victims))
        for eviction in evictions:
            self._metrics.evictions.labels(eviction.result.value).inc()
        outcomes = list(zip(victims, evictions, strict=True))
        if leaving := [each for each, eviction in outcomes if eviction.result in (Result.EVICTED, Result.MIGRATING)]:
            await self._evictor.tell(
                PodRef.of(pod), "Preempting", f"Evicting {few(leaving, 10)} to make room on {node}"
            )
        return {each.uid for each, eviction in outcomes if eviction.is_progress}

    def _victims(self, record: Preempting) -> list[PodInfo]:
        return [pod for uid in record.victims if (pod := self._cluster.pods.by_uid.get(uid))]

    async def _give_up(self, ref: PodRef, cause: str) -> None:
        log.warning("giving up the preemption for pod %s: %s", ref, cause)
        self._metrics.preemptions.labels("abandoned").inc()
        self._cluster.holds.end(preemptor_key(ref.uid))
        await self._evictor.tell(ref, "PreemptionAbandoned", f"Gave up making room: {cause}", "Warning")
        failures = 0
        while (pod := self._cluster.pending.get(ref.uid)) and read_preempting(pod):
            try:
                await self._write(ref, None)
            except KubeError as error:
                failures += 1
                log.log(logging.DEBUG if failures > 1 else logging.WARNING, "cannot update pod %s: %s", ref, error)
            await asyncio.sleep(min(_POLL_SECONDS * 2 ** min(failures, 7), 60))

    async def _write(self, ref: PodRef, record: str | None, version: str = "") -> None:
        meta = {
            "uid": ref.uid,
            "annotations": {keys.PREEMPTING: record},
            **({"resourceVersion": version} if version else {}),
        }
        path, body = POD.path(ref.namespace, ref.name), {"metadata": meta}
        await self._client.request(
            "PATCH", path, params={"timeout": "4s"}, body=body, content_type=MERGE_PATCH, timeout=5
        )


def _patience(victim: PodInfo) -> float:
    return _MIGRATION_SECONDS if is_virtual_machine(victim) else _BLOCKED_SECONDS

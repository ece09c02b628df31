"""The extender's verbs: filter, prioritize, bind and preempt."""

import asyncio
from collections import OrderedDict

import numpy as np

from stowage.api.objects import Pod
from stowage.cluster import Ints, Mask
from stowage.cluster.events import Event, PendingPodChanged
from stowage.engine import Engine, Ranking
from stowage.engine.ranking import HOST_SUBSET_SIZE
from stowage.errors import StowageError
from stowage_extender import wire
from stowage_extender.annotator import PodRef
from stowage_extender.binder import UNDECIDED, Binder
from stowage_extender.gate import ServingGate
from stowage_extender.metrics import Metrics
from stowage_extender.node_names import RowFinder
from stowage_extender.preempter import Preempter
from stowage_extender.previous_cycle import PreviousCycle
from stowage_extender.refusal import Refusal
from stowage_extender.volumes import VolumeReservations
from stowage_extender.waker import Waker

_TOP_SCORE = 10
# Pods between filter and bind. One that is pushed out is read from the API server instead.
_REMEMBERED = 4096


class UnavailableError(StowageError):
    """This replica cannot answer now. It is for the verbs whose reply has no Error field."""


class Verbs:
    def __init__(
        self,
        engine: Engine,
        gate: ServingGate,
        binder: Binder,
        volumes: VolumeReservations,
        waker: Waker,
        preempter: Preempter,
        metrics: Metrics,
    ) -> None:
        self._engine = engine
        self._cluster = engine.cluster
        self._gate = gate
        self._binder = binder
        self._volumes = volumes
        self._waker = waker
        self._preempter = preempter
        self._metrics = metrics
        self._finder = RowFinder(engine.cluster.hosts)
        self._previous_cycle = PreviousCycle(metrics)
        self._filtered: OrderedDict[str, Pod] = OrderedDict()
        # Scores are normalised over all the hosts that passed, which prioritize no longer sees.
        self._last_scores: tuple[Pod, dict[str, int]] | None = None
        self._cluster.listeners.append(self._on_change)

    async def filter(self, args: wire.Args) -> wire.FilterResult:
        pod, uid, hosts = args.pod, args.pod.metadata.uid, self._cluster.hosts
        if problem := await self._wait_to_decide(uid):
            return wire.FilterResult(error=problem)
        if self._binder.busy(uid):
            return wire.FilterResult(error=UNDECIDED)
        rows = self._finder.rows(args.names)
        offered = hosts.mask_of(rows)
        pinned = uid in self._volumes or self._volumes.unbound(pod)
        self._last_scores = None
        if uid not in self._volumes and (refusal := self._waker.still_refused(pod, offered)):
            return self._refuse(args, rows, refusal)
        decision = self._engine.decide(pod, offered, final=pinned)
        if not len(decision.ranking.rows):
            refusal = Refusal.of(decision.verdict)
            self._volumes.release(uid)
            self._waker.refused(pod, decision.verdict, len(rows), refusal)
            return self._refuse(args, rows, refusal)
        self._waker.passed(uid)
        self._filtered[uid] = pod
        if len(self._filtered) > _REMEMBERED:
            self._filtered.popitem(last=False)
        if pinned:
            placement = self._volumes.pin(pod, decision)
            if placement.node is None:
                return wire.FilterResult(error=placement.reason)
            return wire.FilterResult.passing(args, [placement.node])
        scores = self._scores(decision.ranking.best(self._cluster.config[HOST_SUBSET_SIZE]))
        self._last_scores = pod, scores
        self._previous_cycle.expect(uid)
        return wire.FilterResult.passing(args, list(scores))

    async def prioritize(self, args: wire.Args) -> list[wire.HostPriority]:
        if problem := self._gate.problem():
            raise UnavailableError(problem)
        last, self._last_scores = self._last_scores, None
        if last and last[0] == args.pod and all(map(last[1].__contains__, args.names.strings)):
            scores = last[1]
            self._previous_cycle.expect(args.pod.metadata.uid)
        else:
            hosts = self._cluster.hosts
            scores = self._scores(self._engine.rank(args.pod, hosts.mask_of(self._finder.rows(args.names))))
        return [wire.HostPriority(name, scores.get(name, 0)) for name in args.names.strings]

    async def bind(self, args: wire.BindArgs) -> wire.BindResult:
        ref = PodRef(args.pod_namespace, args.pod_name, args.pod_uid)
        pod = self._filtered.pop(ref.uid, None)
        if pod and PodRef.of(pod) != ref:
            pod = None
        if problem := await self._gate.wait():
            return wire.BindResult(problem)
        return wire.BindResult(await self._binder.bind(ref, args.node, pod, self._previous_cycle.arrived))

    async def preempt(self, args: wire.PreemptArgs) -> wire.PreemptResult:
        """Keep the nodes that would take the pod once their victims are gone, unless Stowage preempts for it."""
        uid, hosts = args.pod.metadata.uid, self._cluster.hosts
        if problem := await self._wait_to_decide(uid):
            raise UnavailableError(problem)
        kept = {}
        for node, victims in args.candidates().items():
            offered: Mask = hosts.mask_of(hosts.rows_of([node]))
            with self._cluster.snapshot(without=[pod.uid for pod in victims.pods or ()]):
                if self._engine.check(args.pod, offered).feasible.any():
                    kept[node] = victims
            await asyncio.sleep(0)
        placed = self._cluster.pods.by_uid
        choices = [[placed[pod.uid] for pod in each.pods or () if pod.uid in placed] for each in kept.values()]
        if not self._preempter.yields_to_scheduler(args.pod, choices):
            kept = {}
        # Being nominated to the same node again would not show in the watch.
        if kept.keys() - {args.pod.status.nominated_node_name}:
            self._previous_cycle.expect(uid, "nomination")
        return wire.PreemptResult(kept)

    async def _wait_to_decide(self, uid: str) -> str:
        await self._previous_cycle.wait(uid)
        return await self._gate.wait()

    def _scores(self, ranking: Ranking) -> dict[str, int]:
        """A score for each host. Only the best rank gets the top one, so kube-scheduler's scores only break ties."""
        scores = np.maximum(_TOP_SCORE + 1 - ranking.ranks(), 0).tolist()
        return dict(zip(map(self._cluster.hosts.names.__getitem__, ranking.rows.tolist()), scores, strict=True))

    def _refuse(self, args: wire.Args, rows: Ints, refusal: Refusal) -> wire.FilterResult:
        self._preempter.refused(args.pod.metadata.uid)
        result, filters = refusal.reply(args, rows, self._cluster)
        for name in filters:
            self._metrics.refusals.labels(name).inc()
        return result

    def _on_change(self, event: Event) -> None:
        match event:
            case PendingPodChanged(Pod() as old, None):
                self._filtered.pop(old.metadata.uid, None)
            case PendingPodChanged(old, Pod() as new) if node := new.status.nominated_node_name:
                if old is None or old.status.nominated_node_name != node:
                    self._previous_cycle.arrived(new.metadata.uid)

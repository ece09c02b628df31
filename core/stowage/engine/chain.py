"""Running the filters."""

import logging

from stowage.cluster import Cluster, Host, Mask, PodInfo
from stowage.config.rules import FILTERS
from stowage.engine.holds import OpenHold, open_holds
from stowage.engine.own_rules import HeldRoom, NominatedPods
from stowage.engine.verdict import Verdict
from stowage.filters import builtin
from stowage.filters.base import Check, Detail, Filter, Request, RequestError
from stowage.filters.blockers import some
from stowage.text import few

log = logging.getLogger(__name__)


class Chain:
    def __init__(self, cluster: Cluster) -> None:
        config = cluster.config
        self._cluster = cluster
        self.filters: list[Filter] = FILTERS.build(config.filter_chain, config)
        self._disabled: list[Filter] = FILTERS.build(sorted(FILTERS.builtin.keys() - config.filter_chain), config)
        self._held, self._nominated = HeldRoom(config), NominatedPods(config)
        # The scheduler knows nothing of held room or of a bind that timed out, so fit is checked again.
        self._after_scheduler: list[Filter] = [
            *self.filters,
            builtin.NodeResourcesFit(config, advertised_only=True),
            builtin.NodePorts(config),
        ]
        self._whole: list[Filter] = [
            *self.filters,
            builtin.NodeUnschedulable(config),
            builtin.TaintToleration(config),
            builtin.NodeResourcesFit(config),
            builtin.NodePorts(config),
            builtin.VolumeRestrictions(config),
            builtin.VolumeBinding(config),
            builtin.VolumeZone(config),
            builtin.PodTopologySpread(config),
        ]

    def run(self, request: Request, offered: Mask | None = None, waive: bool = False) -> Verdict:
        """Filter the hosts that kube-scheduler `offered`, or else every host with its built-in filters modelled.

        With `waive`, checks that only steer a pod while it has a choice are left out.
        """
        cluster, pod = self._cluster, request.info
        candidates = cluster.hosts.live.copy() if offered is None else offered & cluster.hosts.live
        filters = self._whole if offered is None else self._after_scheduler
        if pod.daemon:
            filters = [each for each in (self._whole if offered is None else self.filters) if each.daemons]
        else:
            for each in self._disabled:
                if what := each.required_by(request):
                    return Verdict.failed(candidates, each, f"{what} needs this filter, which is not enabled")
        verdict, waivable = self._apply(filters, request, candidates)
        if verdict.error:
            return verdict
        holds = [] if pod.daemon else open_holds(cluster)
        own = [hold for hold in holds if hold.group in request.groups]
        held = [slot for hold in holds if hold not in own for slot in hold.slots]
        nominated = [other for other in cluster.nominated.values() if other.uid != pod.uid]
        self._leave_room(verdict, filters, request, self._held, "a server group that is starting", held)
        self._leave_room(verdict, filters, request, self._nominated, "a pod that is preempting others", nominated, held)
        if not waive:
            for hold in own:
                verdict.apply(self._held, self._use_room(hold, pod))
            for rule, check in waivable:
                verdict.apply(rule, check)
        return verdict

    def _apply(
        self, filters: list[Filter], request: Request, candidates: Mask
    ) -> tuple[Verdict, list[tuple[Filter, Check]]]:
        verdict, waivable = Verdict.over(candidates), []
        for each in filters:
            try:
                for check in each.checks(request, self._cluster):
                    if check.waivable:
                        waivable.append((each, check._replace(passes=verdict.candidates & check.passes)))
                    else:
                        verdict.apply(each, check)
            except RequestError as error:
                return Verdict.failed(candidates, each, str(error)), []
            except Exception as error:
                log.exception("%s failed on pod %s", each.name, request.pod)
                return Verdict.failed(candidates, each, f"the filter failed with {type(error).__name__}"), []
        return verdict, waivable

    def _leave_room(
        self,
        verdict: Verdict,
        filters: list[Filter],
        request: Request,
        rule: Filter,
        whom: str,
        expected: list[PodInfo],
        also: list[PodInfo] | None = None,
    ) -> None:
        """A host must pass both with and without pods that may never come, so none can satisfy an affinity."""
        if not expected:
            return
        cluster = self._cluster

        def counted(pods: list[PodInfo]) -> list[PodInfo]:
            return [pod for pod in pods if pod.priority >= request.info.priority and cluster.hosts.get(pod.node)]

        expected = counted(expected)
        if not expected or not verdict.feasible.any():
            return
        with cluster.snapshot() as snapshot:
            for pod in (*expected, *counted(also or [])):
                if pod.uid not in cluster.pods.by_uid:
                    snapshot.add_pod(pod)
            passes = self._apply(filters, request, verdict.feasible)[0].feasible | ~verdict.feasible

        def detail(host: Host) -> Detail:
            pods = [pod for pod in expected if pod.node == host.name] or expected
            return Detail(
                f"room is kept for {few(pods, 3)}", "wait, or give this pod a higher priority", some(pods), 0.1
            )

        verdict.apply(rule, Check(passes, f"the room is kept for {whom}", detail))

    def _use_room(self, hold: OpenHold, pod: PodInfo) -> Check:
        """A member takes the room that was kept for it, or else it could spoil the plan for the others."""
        hosts = self._cluster.hosts
        passes = hosts.mask_of(hosts.rows_of(hold.nodes_for(pod)))
        return Check(passes, f"server group {hold.group.name} keeps room for this pod elsewhere", waivable=True)

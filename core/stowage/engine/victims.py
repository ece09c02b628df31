"""The pods whose leaving would let a pod onto a host."""

from collections.abc import Callable

from stowage.cluster import Host, PodInfo
from stowage.engine.engine import Engine
from stowage.filters.base import ClearedBy, Request


def find_victims(
    engine: Engine, request: Request, host: Host, may_evict: Callable[[PodInfo], bool]
) -> list[PodInfo] | None:
    """Remove candidates until the pod fits, then put back each one that is not needed. None if it never fits.

    The candidates are the host's own pods, and those that a check names, which may be elsewhere in its domain.
    """
    cluster, removed = engine.cluster, list[PodInfo]()
    with cluster.snapshot() as snapshot:
        while failing := engine.check(request.pod).failing(host.row):
            if not all(step.cleared_by & ClearedBy.EVICTION for step in failing):
                return None
            named = (each for step in failing for each in step.explain(host).blockers if isinstance(each, PodInfo))
            candidates = [
                pod
                for pod in dict.fromkeys((*cluster.pods_on(host), *named))
                if pod.uid in cluster.pods.by_uid
                and not pod.daemon
                and may_evict(pod)
                and not engine.attracts(request, pod)
            ]
            if not candidates:
                return None
            for pod in candidates:
                snapshot.remove_pod(pod.uid)
            removed += candidates
        victims = []
        # Sparing the small ones first leaves fewer victims.
        for pod in sorted(removed, key=lambda pod: (-pod.priority, pod.size, str(pod))):
            snapshot.add_pod(pod)
            if not engine.check(request.pod).feasible[host.row]:
                snapshot.remove_pod(pod.uid)
                victims.append(pod)
    return victims

"""Sending the replacement of a pod that a plan moves to the move's target."""

from collections.abc import Callable
from dataclasses import replace

from stowage.cluster import Cluster, Host
from stowage.cluster.move_holds import ReplacementHold
from stowage.engine.verdict import Verdict
from stowage.filters.base import Check, Detail, Request


def bound_for(request: Request, target: Host) -> Request:
    """The request without the affinity groups that a move may split."""
    kept = (
        group
        for group in request.groups
        if not (group.spec.policy == "affinity" and group.spec.split_during_moves)
        or target.domain(group.spec.topology_key) is None
    )
    return replace(request, groups=tuple(kept))


def steer(cluster: Cluster, request: Request, judge: Callable[[Request], Verdict]) -> tuple[Request, Check] | None:
    """For a replacement whose target takes it: what it asks there, and the check that refuses every other host.

    The check is no mere preference, since the pod that it replaces may still be stopping, and kube-scheduler may not
    offer the target at the first try. `judge` runs every filter on every host.
    """
    hold = next((each for each in cluster.holds.of(request.info) if isinstance(each, ReplacementHold)), None)
    target = cluster.hosts.get(hold.slots[0].node) if hold else None
    if hold is None or target is None or not hold.steers:
        return None
    request = bound_for(request, target)
    with cluster.snapshot(without=[hold.replaces]):
        if not judge(request).feasible[target.row]:
            return None
    detail = Detail(f"a plan moves this pod to {target.name}", "wait, or pause the MovePlan")
    only = cluster.hosts.mask_of([target.row])
    return request, Check(only, "a plan moves this pod to another node", lambda host: detail)

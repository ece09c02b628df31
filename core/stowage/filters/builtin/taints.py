"""Taints and cordons."""

from collections.abc import Iterator

import numpy as np

from stowage.api.objects import Taint, Toleration
from stowage.cluster import Cluster, Host, Mask
from stowage.filters.base import Check, ClearedBy, Detail, Filter, Request
from stowage.filters.compute import CORDON, repairs
from stowage.filters.remedy import RELAX, Change, FailedCheck

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
_HARD = ("NoSchedule", "NoExecute")


class NodeUnschedulable(Filter):
    native = True
    cleared_by = ClearedBy.NOTHING
    lasting = False
    daemons = True

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        if not any(toleration.tolerates(_CORDON) for toleration in request.pod.spec.tolerations):
            passes = cluster.column("uncordoned", lambda host: not host.cordoned, np.bool_)
            yield Check(
                passes,
                "node is cordoned",
                lambda host: Detail("is cordoned", "uncordon the node", gap=0.4),
                topic=CORDON,
            )

    def remedies(self, failed: FailedCheck) -> Iterator[Change]:
        return repairs(failed)


class TaintToleration(Filter):
    native = True
    cleared_by = ClearedBy.NOTHING
    lasting = False
    daemons = True

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        tolerations = request.pod.spec.tolerations

        def detail(host: Host) -> Detail:
            taints = ", ".join(map(str, untolerated(host, tolerations, _HARD)))
            return Detail(f"has the untolerated taint {taints}", f"tolerate or remove {taints}", gap=0.7)

        yield Check(tolerated(cluster, tolerations), "node has an untolerated taint", detail)

    def remedies(self, failed: FailedCheck) -> Iterator[Change]:
        yield from repairs(failed)
        given = failed.pod.spec.tolerations
        taints = untolerated(failed.host, given, _HARD)
        # A taint that reports the node's state is a thing to mend, not to put up with.
        if not any(taint.key.startswith("node.kubernetes.io/") for taint in taints):
            pod = failed.pod_with(
                tolerations=(*given, *(Toleration(t.key, "Equal", t.value, t.effect) for t in taints))
            )
            yield Change(f"let the pod tolerate {', '.join(map(str, taints))}", RELAX, "tolerate", pod)


def untolerated(host: Host, tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> list[Taint]:
    return [
        taint
        for taint in host.taints
        if taint.effect in effects and not any(toleration.tolerates(taint) for toleration in tolerations)
    ]


def tolerated(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Mask:
    return cluster.column(("tolerated", tolerations), lambda host: not untolerated(host, tolerations, _HARD), np.bool_)

"""Topology spread constraints with DoNotSchedule."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from stowage.api.affinity import Scope
from stowage.api.objects import Pod, SpreadConstraint
from stowage.api.selectors import EVERYTHING, NOTHING, Selector, SelectorError, compile_selector
from stowage.cluster import Cluster, Host, Mask, PodInfo, PodQuery
from stowage.cluster.table import domain_totals
from stowage.filters.base import Check, ClearedBy, Detail, Filter, Request
from stowage.filters.builtin.taints import tolerated
from stowage.filters.node_affinity import admitted
from stowage.filters.remedy import DROP, RELAX, Change, FailedCheck


class PodTopologySpread(Filter):
    native = True
    cleared_by = ClearedBy.EVICTION | ClearedBy.ARRIVAL
    lasting = False
    daemons = True

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        spread = request.pod.spec.topology_spread_constraints
        constraints = [each for each in spread if each.when_unsatisfiable == "DoNotSchedule"]
        # Only nodes that have every constraint's key take part in any of them.
        labelled = cluster.hosts.live
        for constraint in constraints:
            labelled = labelled & (cluster.label_domains(constraint.topology_key) != 0)
        for constraint in constraints:
            yield _within_skew(constraint, labelled, request, cluster)

    def remedies(self, failed: FailedCheck) -> Iterator[Change]:
        given = failed.pod.spec.topology_spread_constraints
        for n, each in enumerate(given):
            for text, cost, relaxed in (
                (f"raise maxSkew to {each.max_skew + 1}", RELAX, replace(each, max_skew=each.max_skew + 1)),
                ("use ScheduleAnyway", DROP, replace(each, when_unsatisfiable="ScheduleAnyway")),
            ):
                pod = failed.pod_with(topology_spread_constraints=(*given[:n], relaxed, *given[n + 1 :]))
                yield Change(f"{text} in the pod's spread over {each.topology_key}", cost, "relax spread", pod)


def soft_constraints(pod: Pod) -> list[SpreadConstraint]:
    return [each for each in pod.spec.topology_spread_constraints if each.when_unsatisfiable == "ScheduleAnyway"]


def spread_query(constraint: SpreadConstraint, pod: PodInfo) -> PodQuery:
    selector = _selector(constraint, pod)
    # kube-scheduler counts no pod for an empty selector here, though the pod itself matches it.
    counted = NOTHING if selector == EVERYTHING else selector
    return PodQuery((Scope.only(pod.namespace),), (counted,), skip_terminating=True)


def _selector(constraint: SpreadConstraint, pod: PodInfo) -> Selector:
    try:
        selector = compile_selector(constraint.label_selector)
    except SelectorError:
        return NOTHING
    return selector.narrowed(Selector.of({k: pod.labels[k] for k in constraint.match_label_keys if k in pod.labels}))


def _within_skew(constraint: SpreadConstraint, eligible: Mask, request: Request, cluster: Cluster) -> Check:
    pod, key = request.info, constraint.topology_key
    if constraint.node_affinity_policy != "Ignore":
        eligible = eligible & admitted(cluster, request.node_rules)
    if constraint.node_taints_policy == "Honor":
        eligible = eligible & tolerated(cluster, request.pod.spec.tolerations)
    domains = cluster.label_domains(key)
    totals = domain_totals(cluster.pods.counts(spread_query(constraint, pod)) * eligible, domains)
    enough = np.count_nonzero(np.bincount(domains[eligible])) >= (constraint.min_domains or 1)
    skew = totals + _selector(constraint, pod).matches(pod.labels) - (totals[eligible].min() if enough else 0)

    def detail(host: Host) -> Detail:
        if key not in host.labels:
            return Detail(f"has no label {key}", f"label the node with {key}")
        would = int(skew[host.row])
        text = f"{key}={host.labels[key]} would have a skew of {would}, over maxSkew {constraint.max_skew}"
        return Detail(text, f"raise maxSkew to {would}", gap=1 - constraint.max_skew / max(would, 1))

    return Check(
        (domains != 0) & (skew <= constraint.max_skew), f"topology spread over {key} does not allow it", detail
    )

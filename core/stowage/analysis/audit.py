"""The hard rules that placed pods break now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stowage.analysis.compliance import Tenancy, group_reports
from stowage.analysis.scene import Scene
from stowage.api import keys
from stowage.api.affinity import PodTerm, node_rules
from stowage.api.quantity import format_amount
from stowage.cluster import Cluster, Host, PodInfo, PodQuery
from stowage.cluster.table import domain_totals
from stowage.inventory import capacity
from stowage.text import few


class Violation(NamedTuple):
    rule: str
    reason: str
    # What states the rule, as "ServerGroup shop/db".
    subject: str
    message: str
    pods: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()


def find_violations(scene: Scene) -> list[Violation]:
    cluster = scene.cluster
    # A pod whose node has gone is about to go too.
    placed = [(pod, host) for pod in sorted(cluster.pods, key=str) if (host := cluster.hosts.get(pod.node))]
    return [
        *_groups(cluster),
        *_tenancy(cluster),
        *_anti_affinity(cluster, placed),
        *_affinity(cluster, placed),
        *_node_rules(scene, placed),
        *_capacity(cluster),
        *_references(scene),
    ]


def _about(rule: str, reason: str, subject: str, message: str, pods: Iterable[PodInfo]) -> Violation:
    given = list(pods)
    return Violation(rule, reason, subject, message, tuple(map(str, given)), tuple(sorted({p.node for p in given})))


def _groups(cluster: Cluster) -> Iterator[Violation]:
    for report in group_reports(cluster):
        for each in report.violations:
            yield _about("ServerGroup", each.reason, f"ServerGroup {report.group}", each.message, each.pods)


def _tenancy(cluster: Cluster) -> Iterator[Violation]:
    for each in Tenancy(cluster).everywhere():
        yield _about("Dedication", each.reason, f"HostAggregate {each.aggregate}", each.message, [each.pod])


def _anti_affinity(cluster: Cluster, placed: list[tuple[PodInfo, Host]]) -> Iterator[Violation]:
    owners: dict[PodTerm, list[tuple[PodInfo, Host]]] = defaultdict(list)
    for pod, host in placed:
        for term in dict.fromkeys(pod.rules.anti_affinity):
            owners[term].append((pod, host))
    for term, pods in owners.items():
        key = term.topology_key
        matches: dict[str | None, list[PodInfo]] = defaultdict(list)
        for other in sorted(cluster.pods.select(PodQuery.matching_all([term])), key=str):
            if its_host := cluster.hosts.get(other.node):
                matches[its_host.labels.get(key)].append(other)
        offended: dict[str, list[PodInfo]] = defaultdict(list)
        for pod, host in pods:
            if key in host.labels and any(other is not pod for other in matches[host.labels[key]]):
                offended[host.labels[key]].append(pod)
        for domain, (first, *more) in offended.items():
            others = [other for other in matches[domain] if other is not first]
            message = f"avoids pods with {term.selector}, and shares {key}={domain} with {few(map(str, others))}"
            involved = dict.fromkeys([first, *more, *others])
            yield _about("PodAffinity", "AntiAffinityBroken", f"Pod {first}", message, involved)


def _affinity(cluster: Cluster, placed: list[tuple[PodInfo, Host]]) -> Iterator[Violation]:
    owners: dict[tuple[PodTerm, ...], list[tuple[PodInfo, Host]]] = defaultdict(list)
    for pod, host in placed:
        if pod.rules.affinity and not pod.terminating:
            owners[pod.rules.affinity].append((pod, host))
    for terms, pods in owners.items():
        query = PodQuery.matching_all(terms)
        counts = cluster.pods.counts(query)
        near = {term.topology_key: domain_totals(counts, cluster.label_domains(term.topology_key)) for term in terms}
        for pod, host in pods:
            itself = cluster.pods.matches(query, pod)
            # The first of some pods that attract one another has nobody to join.
            first = itself and counts.sum() == 1
            for key, totals in near.items():
                if key not in host.labels or (totals[host.row] <= itself and not first):
                    where = f"{key}={host.labels[key]} has none" if key in host.labels else f"{host.name} has no {key}"
                    message = f"asks to be near a pod with {query.selectors[0]}, and {where}"
                    yield _about("PodAffinity", "AffinityUnmet", f"Pod {pod}", message, [pod])
                    break


def _node_rules(scene: Scene, placed: list[tuple[PodInfo, Host]]) -> Iterator[Violation]:
    for pod, host in placed:
        for reason, wish in () if pod.terminating else _unmet(scene, pod, host):
            yield _about("NodeAffinity", reason, f"Pod {pod}", f"runs on {host.name}, and asks for {wish}", [pod])


def _unmet(scene: Scene, pod: PodInfo, host: Host) -> Iterator[tuple[str, str]]:
    spec = scene.pods[pod.uid].spec
    if (spec.node_selector or spec.affinity) and not (rules := node_rules(spec)).admit(host.name, host.labels):
        if rules.selector.matches(host.labels):
            yield "NodeAffinityUnmet", f"a node with {' or '.join(map(str, rules.required or ())) or '<no term>'}"
        else:
            yield "NodeSelectorUnmet", f"a node with {rules.selector}"
    if pod.daemon:
        return
    if (zone := pod.annotations.get(keys.AVAILABILITY_ZONE, "").strip()) and zone != host.zone:
        yield "WrongZone", f"zone {zone}, not {host.zone}"
    aggregate = pod.annotations.get(keys.AGGREGATE, "").strip()
    if aggregate in scene.cluster.aggregates and host.name not in scene.cluster.members(aggregate):
        yield "OutsideAggregate", f"a host of aggregate {aggregate}"


def _capacity(cluster: Cluster) -> Iterator[Violation]:
    for resource in (capacity.CPU, capacity.RAM, capacity.DISK):
        used, limit = resource.used(cluster), resource.limit(cluster)
        for row in (cluster.hosts.live & (used > limit.clip(0))).nonzero()[0].tolist():
            host = cluster.hosts.at(row)
            amounts = (int(used[row]), max(int(limit[row]), 0), host.allocatable.get(resource.name, 0))
            has, may, whole = (format_amount(resource.name, amount) for amount in amounts)
            ratio = f"{resource.ratio_key} {resource.ratio(host, cluster.config):g}"
            message = f"its pods' {resource.name} comes to {has}, over the {may} that {whole} x {ratio} allows"
            yield Violation("Capacity", "OverRatio", f"Node {host.name}", message, nodes=(host.name,))


def _references(scene: Scene) -> Iterator[Violation]:
    cluster = scene.cluster
    missing: dict[tuple[str, str], list[str]] = defaultdict(list)
    for pod in scene.pods.values():
        meta = pod.metadata
        if pod.finished or meta.deletion_timestamp or (meta.controller and meta.controller.kind == "DaemonSet"):
            continue
        if (group := meta.labels.get(keys.SERVER_GROUP)) is not None and (meta.namespace, group) not in cluster.groups:
            missing["ServerGroup", f"{meta.namespace}/{group}"].append(str(pod))
        for kind, key, known in (
            ("Flavor", keys.FLAVOR, cluster.flavors),
            ("HostAggregate", keys.AGGREGATE, cluster.aggregates),
        ):
            if key in meta.annotations and (name := meta.annotations[key].strip()) not in known:
                missing[kind, name].append(str(pod))
    for (kind, name), pods in sorted(missing.items()):
        message = f"does not exist, and is named by {few(sorted(pods))}"
        yield Violation("Reference", f"Missing{kind}", f"{kind} {name}", message, tuple(sorted(pods)))

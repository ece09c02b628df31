"""Whether the pods that are placed now keep the rules. Status and `stowage audit` both come from here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from stowage.api import keys
from stowage.api.objects import Pod
from stowage.api.quantity import QuantityError
from stowage.cluster import Cluster, Group, Host, PodInfo
from stowage.cluster.pods import PodIndex
from stowage.cluster.table import HostTable
from stowage.inventory.tenancy import SYSTEM_NAMESPACES, confined_to, dedicated_to_others, isolated_from
from stowage.text import few

# Domain -> the pods in it, by name.
_Spread = dict[str, list[PodInfo]]


@dataclass(frozen=True, slots=True)
class GroupViolation:
    # TooManyInDomain, SplitAcrossDomains or MissingTopologyLabel.
    reason: str
    message: str
    pods: tuple[PodInfo, ...]
    # For TooManyInDomain.
    domain: str | None = None


@dataclass(frozen=True, slots=True)
class GroupReport:
    """Members are counted, not pods: those with one value of `memberKey` are one."""

    group: Group
    members: int
    placed: int
    domains: int
    violations: tuple[GroupViolation, ...]


@dataclass(frozen=True, slots=True)
class HostViolation:
    aggregate: str
    # DedicatedHostIntruder, IsolatedHostIntruder or ConfinedPodOutside.
    reason: str
    message: str
    pod: PodInfo


class WaitingPods:
    """Unbound pods, indexed so that each group finds its own."""

    def __init__(self, pods: Iterable[Pod] = ()) -> None:
        self._index = PodIndex(HostTable(), lambda namespace: {})
        for pod in pods:
            self.put(pod)

    def put(self, pod: Pod) -> PodInfo | None:
        self.remove(pod.metadata.uid)
        try:
            # The index keeps a list for each node, and one long list would make removal slow.
            info = PodInfo.of(pod, {}).on(pod.metadata.uid[-2:])
        except QuantityError:
            return None
        self._index.add(info)
        return info

    def remove(self, uid: str) -> PodInfo | None:
        return self._index.remove(uid)

    def of(self, group: Group) -> list[PodInfo]:
        return self._index.select(group.query)


def group_reports(cluster: Cluster) -> list[GroupReport]:
    """For every group, by namespace and name."""
    waiting = WaitingPods(cluster.pending.values())
    return [group_report(cluster, cluster.groups[key], waiting) for key in sorted(cluster.groups)]


def group_report(cluster: Cluster, group: Group, waiting: WaitingPods) -> GroupReport:
    placed = sorted(cluster.pods.select(group.query), key=lambda pod: pod.name)
    revisions: dict[tuple[str | None, ...], _Spread] = defaultdict(lambda: defaultdict(list))
    unlabelled = []
    for pod in placed:
        # A pod whose node has gone is in no domain, and is about to go too.
        if host := cluster.hosts.get(pod.node):
            domain = host.domain(group.spec.topology_key)
            if domain is None:
                unlabelled.append(pod)
            else:
                revisions[tuple(map(pod.labels.get, group.spec.match_label_keys))][domain].append(pod)
    violations: list[GroupViolation] = []
    if group.hard:
        check = _split if group.together else _crowded
        violations += (violation for spread in revisions.values() for violation in check(group, spread))
        violations += _without_domain(group, unlabelled)
    return GroupReport(
        group,
        members=_count(group, [*placed, *waiting.of(group)]),
        placed=_count(group, placed),
        domains=len({domain for spread in revisions.values() for domain in spread}),
        violations=tuple(violations),
    )


def _crowded(group: Group, spread: _Spread) -> Iterator[GroupViolation]:
    most = group.spec.max_per_domain
    for domain, pods in sorted(spread.items()):
        if len(pods) > most and (count := _count(group, pods)) > most:
            where = f"{group.spec.topology_key}={domain}"
            message = f"{where} holds {count} members and may hold {most}: {few(pod.name for pod in pods)}"
            yield GroupViolation("TooManyInDomain", message, tuple(pods), domain)


def _split(group: Group, spread: _Spread) -> Iterator[GroupViolation]:
    # The smallest domains come first: their pods are the likely strays.
    domains = sorted(spread, key=lambda domain: (len(spread[domain]), domain))
    pods = [pod for domain in domains for pod in spread[domain]]
    # A member in mid-migration is in two domains, and is with the others if it is with them in one.
    if len(domains) > 1 and max(_count(group, spread[domain]) for domain in domains) < _count(group, pods):
        places = few(f"{domain} ({few((pod.name for pod in spread[domain]), 2)})" for domain in domains)
        message = f"members must share one {group.spec.topology_key} and are in {len(domains)}: {places}"
        yield GroupViolation("SplitAcrossDomains", message, tuple(pods))


def _without_domain(group: Group, pods: list[PodInfo]) -> Iterator[GroupViolation]:
    if pods:
        places = few(f"{pod.name} on {pod.node}" for pod in pods)
        message = f"members run on nodes without the label {group.spec.topology_key}: {places}"
        yield GroupViolation("MissingTopologyLabel", message, tuple(pods))


def _count(group: Group, pods: Iterable[PodInfo]) -> int:
    return len(set(map(group.identity, pods)))


class Tenancy:
    """Finds pods that break `dedicated`, `isolated` or `confine`. Make a new one when an aggregate changes."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._homes: Callable[[str], tuple[str, ...]] = cache(
            lambda namespace: confined_to(cluster.aggregates.values(), namespace, cluster.config)
        )

    def everywhere(self) -> list[HostViolation]:
        """By node, then pod."""
        hosts = sorted(self._cluster.hosts, key=lambda host: host.name)
        return [violation for host in hosts for violation in self.on(host)]

    def on(self, host: Host) -> list[HostViolation]:
        found = [violation for pod in self._cluster.pods_on(host) for violation in self.of(pod, host)]
        return sorted(found, key=lambda violation: str(violation.pod))

    def of(self, pod: PodInfo, host: Host) -> Iterator[HostViolation]:
        # A static pod is as much a part of its node as a DaemonSet's is.
        if pod.namespace in self._cluster.config[SYSTEM_NAMESPACES] and (pod.daemon or pod.owner == host.uid != ""):
            return
        for aggregate in dedicated_to_others(host, pod.namespace):
            message = f"pod {pod} runs on {host.name}, which aggregate {aggregate.name} dedicates to other namespaces"
            yield HostViolation(aggregate.name, "DedicatedHostIntruder", message, pod)
        for aggregate in isolated_from(host, pod.annotations.get(keys.AGGREGATE, "").strip()):
            message = f"pod {pod} runs on {host.name} without naming its isolated aggregate {aggregate.name}"
            yield HostViolation(aggregate.name, "IsolatedHostIntruder", message, pod)
        homes = self._homes(pod.namespace)
        if homes and not any(aggregate.name in homes for aggregate in host.aggregates):
            for name in sorted(homes):
                message = f"pod {pod} runs on {host.name}, outside aggregate {name}, to which its namespace is confined"
                yield HostViolation(name, "ConfinedPodOutside", message, pod)

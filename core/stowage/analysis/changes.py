"""Concrete changes that might clear one failed check. Whether they do is for `remedies` to find out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from stowage.analysis.explain import Failure
from stowage.api import keys
from stowage.api.affinity import node_rules
from stowage.api.objects import Container, Node, NodeCondition, NodeResourceTopology, Object, Pod, Resources, Toleration
from stowage.api.quantity import MIB, format_cpu
from stowage.api.requests import CPU, DISK, MEMORY, effective_requests
from stowage.api.resources import HostAggregate, ServerGroup
from stowage.cluster import Cluster, Host, Mask, PodInfo
from stowage.filters.builtin.taints import untolerated
from stowage.inventory import capacity
from stowage.text import few

# What a change costs: mending a node is the least, and giving up a rule or another tenant's pods the most.
REPAIR, ADJUST, GROW, RELAX, DROP, EVICT = 1, 2, 3, 3.5, 4, 5

_STATE_TAINTS = "node.kubernetes.io/"
_FACT_LABELS = (keys.HOSTNAME, keys.ARCH, keys.ZONE, "kubernetes.io/os", "node.kubernetes.io/instance-type")
_RESOURCES = {each.name: each for each in (capacity.CPU, capacity.RAM, capacity.DISK)}
_HINTS = {
    "AvailabilityZoneFilter": keys.AVAILABILITY_ZONE,
    "DedicatedCloudFilter": keys.AGGREGATE,
    "SameHostFilter": keys.SAME_HOST,
    "DifferentHostFilter": keys.DIFFERENT_HOST,
    "RetryFilter": keys.IGNORE_HOSTS,
}
# The pods that these name are not in the way: they are where this one has to go, or have failed, or are yet to come.
_NOT_BY_EVICTION = ("ServerGroupAffinityFilter", "SameHostFilter", "RetryFilter", "HeldRoom", "NominatedPods")
_BY_MEMBERSHIP = ("AvailabilityZoneFilter", "DedicatedCloudFilter", "AggregateInstanceExtraSpecsFilter")
_MOST_EVICTED = 5


class Change(NamedTuple):
    text: str
    cost: float
    # The pod as it would be, the objects to apply, the uids of the pods to take away, and the pods to add.
    pod: Pod | None = None
    objects: tuple[Object, ...] = ()
    without: tuple[str, ...] = ()
    adding: tuple[PodInfo, ...] = ()
    # Equal for changes that do much the same.
    kind: str = ""


@dataclass(frozen=True, slots=True)
class Case:
    """One check that one host fails."""

    cluster: Cluster
    pod: Pod
    host: Host
    failure: Failure
    passes: Mask

    @property
    def node(self) -> Node:
        return self.cluster.nodes[self.host.name]

    def with_spec(self, **fields: object) -> Pod:
        return replace(self.pod, spec=replace(self.pod.spec, **fields))

    def with_annotations(self, annotations: dict[str, str]) -> Pod:
        return replace(self.pod, metadata=replace(self.pod.metadata, annotations=annotations))

    def blockers(self, kind: str) -> list[str]:
        return [name for each in self.failure.detail.blockers if (name := each.removeprefix(f"{kind} ")) != each]


def proposals(case: Case) -> list[Change]:
    """The cheapest first."""
    of_the_pod = (_tolerate, _shrink, _drop_hint, _relax_affinity, _relax_spread)
    of_the_cluster = (_repair, _relabel, _relax_group, _admit, _join, _evict)
    found = [each._replace(kind=source.__name__) for source in of_the_pod + of_the_cluster for each in source(case)]
    return sorted(found, key=lambda change: change.cost)


def new_nodes(cluster: Cluster, pod: Pod, host: Host) -> Iterator[Change]:
    """A node like this one, with only its DaemonSets' pods: in the same place, or else in a domain of its own."""
    name = f"{host.name} (twin)"
    info, node = PodInfo.of(pod, cluster.flavors), cluster.nodes[host.name]
    apart = {group.spec.topology_key for group in cluster.groups_of(info) if group.spec.policy == "anti-affinity"}
    apart.update(term.topology_key for term in info.rules.anti_affinity)
    apart = {keys.ZONE if key == keys.AVAILABILITY_ZONE else key for key in apart}
    apart &= host.foreign_labels.keys() - {keys.HOSTNAME}
    listing = [each.name for each in host.aggregates if host.name in each.hosts]
    # The operator labels a node for the members that it holds, and a new one holds none.
    labels = {key: value for key, value in host.labels.items() if f".group.{keys.PREFIX}" not in key}
    daemons = tuple(replace(each, uid=f"{each.uid} (twin)", node=name) for each in cluster.pods_on(host) if each.daemon)
    for fresh in [[], sorted(apart)] if apart else [[]]:
        meta = replace(node.metadata, name=name, uid=name, labels=labels | dict.fromkeys([keys.HOSTNAME, *fresh], name))
        objects = [NodeResourceTopology(meta, host.topology), replace(node, metadata=meta)]
        objects += (_with_host(cluster, each, name) for each in listing)
        text = f"add a node like {host.name}"
        text += f", in a new {' and '.join(fresh)}" if fresh else ""
        text += f", to aggregate {few(listing)}" if listing else ""
        yield Change(text, GROW, objects=tuple(objects), adding=daemons, kind="grow")


def _with_host(cluster: Cluster, name: str, host: str) -> Object:
    aggregate = cluster.objects(HostAggregate)[name]
    return replace(aggregate, spec=replace(aggregate.spec, hosts=(*aggregate.spec.hosts, host)))


def _repair(case: Case) -> Iterator[Change]:
    node, host = case.node, case.host
    if case.failure.filter not in ("ComputeFilter", "NodeUnschedulable", "TaintToleration"):
        return

    def spec(*cleared: str, unschedulable: bool) -> object:
        taints = tuple(taint for taint in node.spec.taints if taint.key.removeprefix(_STATE_TAINTS) not in cleared)
        return replace(node.spec, taints=taints, unschedulable=unschedulable)

    if host.cordoned:
        yield Change(
            f"uncordon {host.name}", REPAIR, objects=(replace(node, spec=spec("unschedulable", unschedulable=False)),)
        )
    if not host.ready:
        status = replace(node.status, conditions=(NodeCondition("Ready", "True"),))
        mended = replace(node, spec=spec("not-ready", "unreachable", unschedulable=host.cordoned), status=status)
        yield Change(f"bring {host.name} back to Ready", ADJUST, objects=(mended,))


def _tolerate(case: Case) -> Iterator[Change]:
    if case.failure.filter == "TaintToleration":
        given = case.pod.spec.tolerations
        taints = untolerated(case.host, given, ("NoSchedule", "NoExecute"))
        # A taint that reports the node's state is a thing to mend, not to put up with.
        if not any(taint.key.startswith(_STATE_TAINTS) for taint in taints):
            added = tuple(Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)
            text = f"let the pod tolerate {', '.join(map(str, taints))}"
            yield Change(text, RELAX, case.with_spec(tolerations=given + added))


def _shrink(case: Case) -> Iterator[Change]:
    resource, cluster, host = _RESOURCES.get(case.failure.topic), case.cluster, case.host
    if resource is None or case.pod.spec.overhead or case.pod.spec.resources:
        return
    name, allocatable = resource.name, host.allocatable.get(resource.name, 0)
    asked = effective_requests(case.pod).get(name, 0)
    by_ratio = min(allocatable, int(resource.limit(cluster)[host.row]) - resource.used_on(host, cluster))
    room = min(by_ratio, allocatable - sum(pod.requests[resource.index] for pod in cluster.pods_on(host)))
    room -= room % MIB if name in (MEMORY, DISK) else 0
    if not 0 < room < asked:
        return
    shown = format_cpu(room) if name == CPU else f"{room // MIB}Mi" if room // MIB % 1024 else f"{room >> 30}Gi"
    limits_count = capacity.counts_limits(host, cluster.config)

    def resized(container: Container, amount: str) -> Container:
        given = container.resources or Resources()
        limits = {**(given.limits or {}), name: amount} if limits_count else given.limits
        return replace(container, resources=Resources({**(given.requests or {}), name: amount}, limits))

    spec = case.pod.spec
    pod = case.with_spec(
        containers=tuple(resized(each, "0" if n else shown) for n, each in enumerate(spec.containers)),
        init_containers=tuple(resized(each, "0") for each in spec.init_containers),
    )
    whole = " in all" if len(spec.containers) + len(spec.init_containers) > 1 else ""
    text = f"lower the pod's {name} request{' and limit' * limits_count} to {shown}{whole}"
    # Cutting a pod to a sliver is no small change.
    yield Change(text, REPAIR + (EVICT - REPAIR) * (1 - room / asked), pod)


def _relabel(case: Case) -> Iterator[Change]:
    if case.failure.filter != "NodeAffinityFilter":
        return
    rules, node = node_rules(case.pod.spec), case.node
    by_selector = not rules.selector.matches(case.host.labels)
    for selector in [rules.selector] if by_selector else [term.labels for term in rules.required or ()]:
        unmet = [rule for rule in selector.requirements if not rule.matches(case.host.labels)]
        settable = (
            r.operator == "In" and r.values and r.key not in _FACT_LABELS and keys.GROUP not in r.key for r in unmet
        )
        if unmet and all(settable):
            labels = {rule.key: min(rule.values) for rule in unmet}
            labelled = replace(node, metadata=replace(node.metadata, labels=node.metadata.labels | labels))
            pairs = " ".join(f"{key}={value}" for key, value in labels.items())
            overwrites = any(key in case.host.labels for key in labels)
            yield Change(
                f"{'re' * overwrites}label {case.host.name} {pairs}", DROP if overwrites else RELAX, objects=(labelled,)
            )
    if by_selector:
        given = case.pod.spec.node_selector or {}
        kept = {key: value for key, value in given.items() if case.host.labels.get(key) == value}
        text = f"take {', '.join(sorted(given.keys() - kept))} out of the pod's nodeSelector"
        yield Change(text, DROP, case.with_spec(node_selector=kept))


def _drop_hint(case: Case) -> Iterator[Change]:
    annotations = case.pod.metadata.annotations
    if (key := _HINTS.get(case.failure.filter, "")) in annotations:
        rest = {other: value for other, value in annotations.items() if other != key}
        yield Change(f"remove the pod's annotation {key}", DROP, case.with_annotations(rest))


def _relax_affinity(case: Case) -> Iterator[Change]:
    affinity, name = case.pod.spec.affinity, case.failure.filter
    if affinity is None:
        return
    for filter_name, field, title, nothing in (
        ("NodeAffinityFilter", "node_affinity", "node affinity", None),
        ("PodAffinityFilter", "pod_affinity", "pod affinity", ()),
        ("PodAffinityFilter", "pod_anti_affinity", "pod anti-affinity", ()),
    ):
        if name == filter_name and (side := getattr(affinity, field)) and side.required:
            relaxed = replace(affinity, **{field: replace(side, required=nothing)})
            yield Change(f"make the pod's required {title} preferred", DROP, case.with_spec(affinity=relaxed))


def _relax_spread(case: Case) -> Iterator[Change]:
    given = case.pod.spec.topology_spread_constraints if case.failure.filter == "PodTopologySpread" else ()
    for n, each in enumerate(given):
        for text, cost, relaxed in (
            (f"raise maxSkew to {each.max_skew + 1}", RELAX, replace(each, max_skew=each.max_skew + 1)),
            ("use ScheduleAnyway", DROP, replace(each, when_unsatisfiable="ScheduleAnyway")),
        ):
            pod = case.with_spec(topology_spread_constraints=(*given[:n], relaxed, *given[n + 1 :]))
            yield Change(f"{text} in the pod's spread over {each.topology_key}", cost, pod)


def _relax_group(case: Case) -> Iterator[Change]:
    for title in case.blockers("group"):
        namespace, _, name = title.partition("/")
        if (group := case.cluster.get(ServerGroup, name, namespace)) is None:
            continue
        spec, options = group.spec, []
        if case.failure.filter == "InitialSize":
            for size in sorted({spec.initial_size - 1, spec.initial_size // 2, 1}, reverse=True):
                text = f"lower initialSize of ServerGroup {name} to {size}"
                options.append((text, RELAX + 1 / (size + 1), replace(spec, initial_size=size)))
        elif not spec.policy.startswith("soft-"):
            if spec.policy == "anti-affinity":
                most = max(spec.max_per_domain, len(case.blockers("pod"))) + 1
                options.append(
                    (f"raise maxPerDomain of ServerGroup {name} to {most}", RELAX, replace(spec, max_per_domain=most))
                )
            soft = f"soft-{spec.policy}"
            # Only anti-affinity may have a maxPerDomain.
            also = ", with no maxPerDomain" if spec.max_per_domain > 1 else ""
            options.append((f"make ServerGroup {name} {soft}{also}", DROP, replace(spec, policy=soft)))
        yield from (Change(text, cost, objects=(replace(group, spec=relaxed),)) for text, cost, relaxed in options)


def _admit(case: Case) -> Iterator[Change]:
    namespace = case.pod.metadata.namespace
    for name in case.blockers("aggregate") if case.failure.filter == "DedicatedCloudFilter" else ():
        aggregate = case.cluster.objects(HostAggregate)[name]
        if aggregate.spec.isolated:
            pod = case.with_annotations({**case.pod.metadata.annotations, keys.AGGREGATE: name})
            yield Change(f"annotate the pod {keys.AGGREGATE}={name}", RELAX, pod)
        if (dedicated := aggregate.spec.dedicated) and namespace not in dedicated.namespaces:
            spec = replace(aggregate.spec, dedicated=replace(dedicated, namespaces=(*dedicated.namespaces, namespace)))
            text = f"add {namespace} to the namespaces that aggregate {name} is dedicated to"
            yield Change(text, EVICT, objects=(replace(aggregate, spec=spec),))


def _join(case: Case) -> Iterator[Change]:
    """The aggregates whose hosts all pass the check may be the reason why they do."""
    if case.failure.filter in _BY_MEMBERSHIP:
        cluster = case.cluster
        rows = {name: cluster.hosts.rows_of(list(cluster.members(name))) for name in sorted(cluster.aggregates)}
        passing = sorted((name for name in rows if case.passes[rows[name]].all()), key=lambda name: -len(rows[name]))
        for name in passing[:3]:
            joined = _with_host(case.cluster, name, case.host.name)
            yield Change(f"add {case.host.name} to aggregate {name}", DROP, objects=(joined,))


def _evict(case: Case) -> Iterator[Change]:
    if case.failure.filter in _NOT_BY_EVICTION:
        return
    pods: list[PodInfo] = []
    for title in case.blockers("pod")[:_MOST_EVICTED]:
        pods += (pod for pod in case.cluster.pods.named(*title.split("/", 1)) if not pod.daemon)
    for count in range(1, len(pods) + 1):
        text = f"remove {', '.join(f'{pod} from {pod.node}' for pod in pods[:count])}"
        if len({pod.node for pod in pods[:count]}) == 1:
            text = f"remove {', '.join(map(str, pods[:count]))} from {pods[0].node}"
        yield Change(text, EVICT + count / 10, without=tuple(pod.uid for pod in pods[:count]))

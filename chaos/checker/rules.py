"""The hard rules. Each function yields what is wrong with adding a pod to a node, and nothing if it may go there."""

from collections.abc import Iterator

from chaos.checker.state import Object, State, annotation, labels_of, name_of, namespace_of, selects
from chaos.checker.tenancy import beyond_tenancy, quotas_of

_GROUP_LABEL = "stowage.dev/server-group"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def broken_rules(state: State, pod: Object, node: Object) -> Iterator[str]:
    yield from _node_affinity(pod, node)
    yield from _aggregates(state, pod, node)
    neighbours = [other for other in state.placed.values() if namespace_of(other) == namespace_of(pod)]
    yield from _server_groups(state, pod, node, neighbours)
    yield from _pod_affinity(state, pod, node, neighbours)
    yield from beyond_tenancy(state, pod, node, neighbours)


def competes(state: State, pod: Object, other: Object, nodes: set[str]) -> bool:
    """Whether the pod can take room that the other needs: on one of the nodes, or in a quota."""
    shares_quota = namespace_of(pod) == namespace_of(other) and bool(quotas_of(state, pod))
    return shares_quota or pod["spec"].get("nodeName") in nodes


def groups_of(state: State, pod: Object) -> list[Object]:
    return [group for group in state.all("ServerGroup") if is_member(pod, group)]


def is_member(pod: Object, group: Object) -> bool:
    labels, selector = labels_of(pod), group["spec"].get("podSelector")
    joins = labels.get(_GROUP_LABEL) == name_of(group) or (selector is not None and selects(selector, labels))
    return joins and namespace_of(pod) == namespace_of(group)


def _node_affinity(pod: Object, node: Object) -> Iterator[str]:
    if not selects({"matchLabels": pod["spec"].get("nodeSelector", {})}, labels_of(node)):
        yield "its nodeSelector does not match"
    required = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED)
    if required and not any(selects(term, labels_of(node)) for term in required["nodeSelectorTerms"]):
        yield "its node affinity does not match"


def _aggregates(state: State, pod: Object, node: Object) -> Iterator[str]:
    holding = {name_of(each): each["spec"] for each in state.all("HostAggregate") if name_of(node) in _hosts(each)}
    wanted = annotation(pod, "stowage.dev/aggregate")
    if wanted and wanted not in holding:
        yield f"the node is not in aggregate {wanted}"
    for name, spec in holding.items():
        if "dedicated" in spec and namespace_of(pod) not in spec["dedicated"]["namespaces"]:
            yield f"aggregate {name} is dedicated to others"


def _hosts(aggregate: Object) -> list[str]:
    return list(aggregate["spec"].get("hosts", []))


def _server_groups(state: State, pod: Object, node: Object, neighbours: list[Object]) -> Iterator[str]:
    named = labels_of(pod).get(_GROUP_LABEL)
    if named and not state.get("ServerGroup", named, namespace_of(pod)):
        yield f"group {named} does not exist"
    for group in groups_of(state, pod):
        spec = group["spec"]
        if spec["policy"].startswith("soft-"):
            continue
        here = labels_of(node).get(spec["topologyKey"])
        peers = [other for other in neighbours if is_member(other, group) and _are_peers(pod, other, spec)]
        near = {_member(other, spec) for other in peers if state.domain(other, spec["topologyKey"]) == here}
        if here is None:
            yield f"the node lacks the topology label of group {name_of(group)}"
        elif spec["policy"] == "affinity" and peers and not near:
            yield f"affinity group {name_of(group)} is not in {here}"
        elif spec["policy"] == "anti-affinity" and len(near) >= spec.get("maxPerDomain", 1):
            yield f"anti-affinity group {name_of(group)} already has {len(near)} in {here}"


def _member(pod: Object, spec: Object) -> str:
    return labels_of(pod).get(spec.get("memberKey", "")) or str(pod["metadata"]["uid"])


def _are_peers(pod: Object, other: Object, spec: Object) -> bool:
    same_revision = all(labels_of(pod).get(key) == labels_of(other).get(key) for key in spec.get("matchLabelKeys", []))
    return same_revision and _member(pod, spec) != _member(other, spec)


def _terms(pod: Object, kind: str) -> list[Object]:
    return list(pod["spec"].get("affinity", {}).get(kind, {}).get(_REQUIRED, []))


def _pod_affinity(state: State, pod: Object, node: Object, neighbours: list[Object]) -> Iterator[str]:
    def near(other: Object, term: Object) -> bool:
        here = labels_of(node).get(term["topologyKey"])
        return here is not None and state.domain(other, term["topologyKey"]) == here

    for term in _terms(pod, "podAffinity"):
        matches = [other for other in neighbours if selects(term["labelSelector"], labels_of(other))]
        first = not matches and selects(term["labelSelector"], labels_of(pod))
        if not first and not any(near(other, term) for other in matches):
            yield "no pod there matches its pod affinity"
    for other in neighbours:
        for owner, target in ((pod, other), (other, pod)):
            for term in _terms(owner, "podAntiAffinity"):
                if selects(term["labelSelector"], labels_of(target)) and near(other, term):
                    yield f"the anti-affinity of {name_of(owner)} repels {name_of(target)}"

"""nodeSelector and required node affinity."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from stowage.api import keys
from stowage.api.affinity import NodeRules
from stowage.api.selectors import NodeTerm
from stowage.cluster import Cluster, Host, Mask
from stowage.filters.base import Check, ClearedBy, Detail, Filter, Request
from stowage.filters.remedy import DROP, RELAX, Change, FailedCheck

# Labels that state a fact, which nobody should be told to change.
_FACTS = (keys.HOSTNAME, keys.ARCH, keys.ZONE, "kubernetes.io/os", "node.kubernetes.io/instance-type")


class NodeAffinityFilter(Filter, position=10, always_on=True):
    """Passes a node that has every label of the nodeSelector and matches one of the required terms."""

    cleared_by = ClearedBy.NOTHING
    daemons = True

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        rules = request.node_rules
        if rules.selector.requirements:
            selector = (NodeTerm(rules.selector),)
            yield Check(matching_any(cluster, selector), "node does not match nodeSelector", partial(_detail, selector))
        if rules.required is not None:
            reason = "node does not match required node affinity"
            yield Check(matching_any(cluster, rules.required), reason, partial(_detail, rules.required))

    def remedies(self, failed: FailedCheck) -> Iterator[Change]:
        rules, node, host = failed.request.node_rules, failed.node, failed.host
        by_selector = not rules.selector.matches(host.labels)
        yield from failed.prefer_affinity("node_affinity", "node affinity", None)
        for selector in [rules.selector] if by_selector else [term.labels for term in rules.required or ()]:
            unmet = [rule for rule in selector.requirements if not rule.matches(host.labels)]
            if unmet and all(
                r.operator == "In" and r.values and r.key not in _FACTS and keys.GROUP not in r.key for r in unmet
            ):
                labels = {rule.key: min(rule.values) for rule in unmet}
                labelled = replace(node, metadata=replace(node.metadata, labels=node.metadata.labels | labels))
                overwrites = any(key in host.labels for key in labels)
                text = f"{'re' * overwrites}label {host.name} {' '.join(map('='.join, labels.items()))}"
                yield Change(text, DROP if overwrites else RELAX, "relabel", objects=(labelled,))
        if by_selector:
            given = failed.pod.spec.node_selector or {}
            kept = {key: value for key, value in given.items() if host.labels.get(key) == value}
            text = f"take {', '.join(sorted(given.keys() - kept))} out of the pod's nodeSelector"
            yield Change(text, DROP, "relabel", failed.pod_with(node_selector=kept))


def matching(cluster: Cluster, term: NodeTerm) -> Mask:
    passes = cluster.hosts.live
    if term.labels.requirements:
        passes = cluster.column(("labels", term.labels), lambda host: term.labels.matches(host.labels), np.bool_)
    # Every DaemonSet pod names another node, so names are looked up and never cached.
    for field in term.fields.requirements:
        named = cluster.hosts.mask_of(cluster.hosts.rows_of(list(field.values)))
        passes = passes & (named if field.operator == "In" else ~named)
    return passes


def matching_any(cluster: Cluster, terms: tuple[NodeTerm, ...]) -> Mask:
    passes = np.zeros(cluster.hosts.size, dtype=np.bool_)
    for term in terms:
        passes |= matching(cluster, term)
    return passes


def admitted(cluster: Cluster, rules: NodeRules) -> Mask:
    passes = matching(cluster, NodeTerm(rules.selector))
    return passes if rules.required is None else passes & matching_any(cluster, rules.required)


def _detail(terms: tuple[NodeTerm, ...], host: Host) -> Detail:
    labels = {**host.labels, "metadata.name": host.name}
    unmet = [
        [rule for rule in term.labels.narrowed(term.fields).requirements if not rule.matches(labels)] for term in terms
    ]
    usable = [rules for rules in unmet if all(rule.key for rule in rules)]
    if not usable:
        return Detail("every term is empty or malformed, so no node can match", "correct the node affinity")
    nearest = min(usable, key=len)
    wanted = ",".join(map(str, nearest))
    if any(rule.key == "metadata.name" for rule in nearest):
        return Detail(f"needs {wanted}", "change the pod's matchFields")
    has = ", ".join(f"{rule.key}={labels[rule.key]}" if rule.key in labels else f"no {rule.key}" for rule in nearest)
    return Detail(f"needs {wanted}; has {has}", f"label the node so that {wanted}", gap=1 - 0.4 / len(nearest))

"""Giving nodes the labels and taints that the operator would, for aggregates that it has not seen."""

from msgspec import to_builtins
from msgspec.structs import replace

from stowage.api import keys
from stowage.api.objects import Node
from stowage.api.ownership import MANAGED_TAINTS, ObservedNode, as_taint
from stowage.cluster import Cluster, Host
from stowage.inventory.node_labels import desired, is_group_label


def label_nodes(cluster: Cluster) -> None:
    # With none at all, the input is more likely a dump that left them out than a plan to delete them.
    if cluster.aggregates:
        for host in list(cluster.hosts):
            node = cluster.nodes[host.name]
            if host.aggregates or host.labels != host.foreign_labels or MANAGED_TAINTS in node.metadata.annotations:
                cluster.apply(marked(node, host))


def marked(node: Node, host: Host) -> Node:
    """The node with the labels and taints of its aggregates, and no others of Stowage's."""
    meta = node.metadata
    ours = frozenset(key for key in host.labels if key not in host.foreign_labels and not is_group_label(key))
    taints = tuple(to_builtins(host.taints))
    marks = ObservedNode(meta.name, meta.uid, "", meta.labels, meta.annotations, taints, ours, frozenset(), True)
    wanted = desired(marks, host.aggregates)
    records = {
        keys.MANAGED_LABELS: ",".join(key for key in wanted.labels if not keys.is_operator_label(key)),
        MANAGED_TAINTS: ",".join(map(str, wanted.taints)),
    }
    labels = {key: value for key, value in meta.labels.items() if key not in ours} | wanted.labels
    return replace(
        node,
        metadata=replace(meta, labels=labels, annotations=meta.annotations | records),
        spec=replace(node.spec, taints=(*map(as_taint, marks.split_taints()[1]), *wanted.taints)),
    )

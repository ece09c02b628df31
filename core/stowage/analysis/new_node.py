"""The remedy that belongs to no one rule: another node."""

from collections.abc import Iterator

from msgspec.structs import replace

from stowage.api import keys
from stowage.api.objects import NodeResourceTopology, Pod
from stowage.cluster import Cluster, Host, PodInfo
from stowage.filters.remedy import GROW, Change, with_host
from stowage.text import few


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
        objects += (with_host(cluster, each, name) for each in listing)
        text = f"add a node like {host.name}"
        text += f", in a new {' and '.join(fresh)}" if fresh else ""
        text += f", to aggregate {few(listing)}" if listing else ""
        yield Change(text, GROW, "grow", objects=tuple(objects), adding=daemons)

"""The hard server-group policies."""

from collections.abc import Iterator

import numpy as np

from stowage.api import keys
from stowage.cluster import Cluster, Floats, Group, Host, PodInfo
from stowage.cluster.table import domain_totals
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.filters.blockers import Neighbours, crowding, named
from stowage.text import few


class ServerGroupAffinityFilter(Filter, position=120):
    """Passes a host in a domain that has a member already, or any host while no member is placed."""

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        for group in request.groups:
            if group.spec.policy == "affinity":
                yield _labelled(group, cluster)
                members = other_members(group, request.info, cluster)
                if members.any():
                    yield _together(group, request.info, members, cluster)


class ServerGroupAntiAffinityFilter(Filter, position=130):
    """Passes a host whose domain has fewer than `maxPerDomain` other members."""

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        for group in request.groups:
            if group.spec.policy == "anti-affinity":
                yield _labelled(group, cluster)
                yield _apart(group, request.info, cluster)


def other_members(group: Group, pod: PodInfo, cluster: Cluster) -> Floats:
    """For each host, how many members its domain has, leaving out the one that the pod itself is."""
    domains = cluster.group_domains(group.spec.topology_key)
    if not group.spec.member_key:
        return domain_totals(cluster.pods.counts(group.peers(pod)), domains)
    rows = {}
    for other in _others(group, pod, cluster):
        row = cluster.hosts.rows[other.node]
        rows[group.identity(other), domains[row]] = row
    return domain_totals(np.bincount(np.array(list(rows.values()), dtype=np.int64), minlength=len(domains)), domains)


def _others(group: Group, pod: PodInfo, cluster: Cluster) -> list[PodInfo]:
    itself = group.identity(pod)
    return [other for other in cluster.pods.select(group.peers(pod)) if group.identity(other) != itself]


def _neighbours(group: Group, pod: PodInfo, cluster: Cluster) -> Neighbours:
    return Neighbours(cluster, cluster.group_domains(group.spec.topology_key), lambda: _others(group, pod, cluster))


def _unit(group: Group) -> str:
    return "host" if group.spec.topology_key == keys.HOSTNAME else group.spec.topology_key


def _labelled(group: Group, cluster: Cluster) -> Check:
    key = group.spec.topology_key
    return Check(
        cluster.group_domains(key) != 0,
        f"node has no label {key}, which server group {group.name} needs",
        lambda host: Detail(f"has no label {key}", f"label the node with {key}", (f"group {group}",), 0.7),
    )


def _together(group: Group, pod: PodInfo, members: Floats, cluster: Cluster) -> Check:
    neighbours = _neighbours(group, pod, cluster)

    def detail(host: Host) -> Detail:
        pods = neighbours.anywhere()
        home = cluster.hosts.at(cluster.hosts.rows[pods[0].node]).domain(group.spec.topology_key)
        text = f"group {group.name} is in {_unit(group)} {home}, with {few(pods, 3)}"
        return Detail(text, f"make group {group.name} soft-affinity", (f"group {group}", *named(pods)))

    passes = members > 0
    if group.spec.member_key:
        # A member that is migrating is in two domains, but the group is only in those that have everyone.
        whole = members == len({group.identity(other) for other in neighbours.anywhere()})
        passes = whole if whole.any() else passes
    return Check(passes, f"server group {group.name} (affinity) is in another {_unit(group)}", detail)


def _apart(group: Group, pod: PodInfo, cluster: Cluster) -> Check:
    members, most = other_members(group, pod, cluster), group.spec.max_per_domain
    neighbours = _neighbours(group, pod, cluster)

    def detail(host: Host) -> Detail:
        pods, count = neighbours.near(host), int(members[host.row])
        where = f"{_unit(group)} {host.domain(group.spec.topology_key)}"
        text = f"{where} has {count} of at most {most} members of group {group.name}: {few(pods, 3)}"
        fix = f"add a {_unit(group)}, or raise maxPerDomain of group {group.name} to {count + 1}"
        return Detail(text, fix, (f"group {group}", *named(pods)), crowding(count + 1 - most))

    limit = "a member" if most == 1 else f"{most} members"
    return Check(
        members < most, f"server group {group.name} (anti-affinity) has {limit} in this {_unit(group)}", detail
    )

"""Ruling out, without a trial, the domains that are plainly too small for an affinity group."""

from collections.abc import Iterator, Sequence

import numpy as np

from stowage.api import keys
from stowage.api.requests import PODS
from stowage.cluster import Cluster, Group, Ints, Mask, PodInfo, Usage
from stowage.cluster.table import domain_totals
from stowage.filters.builtin.fit import requested
from stowage.filters.hosts.capacity import CPU, DISK, RAM, limit_hosts


def roomy(cluster: Cluster, group: Group, first: PodInfo, siblings: Sequence[PodInfo]) -> Mask:
    """False only for a host whose domain cannot hold `initialSize` pods: the first, and siblings or copies of it."""
    others = group.spec.initial_size - 1
    pods = [first, *siblings, *[first] * (others - len(siblings))]
    domains, passes = cluster.group_domains(group.spec.topology_key), cluster.hosts.live.copy()
    for free, (own, *theirs) in _budgets(cluster, pods):
        free = np.maximum(free, 0)
        if smallest := min(own, *theirs):
            passes &= domain_totals(free // smallest, domains) > others
        passes &= domain_totals(free, domains) >= own + sum(sorted(theirs)[:others])
    return passes


def _budgets(cluster: Cluster, pods: list[PodInfo]) -> Iterator[tuple[Ints, list[int]]]:
    """For each thing that pods use up: how much each host has free, and the least that each pod takes."""
    yield cluster.allocatable(PODS) - cluster.used(Usage.PODS), [1] * len(pods)
    by_limits = np.array_equal(limit_hosts(cluster), cluster.hosts.live)
    sizes = [pod.limit_size if by_limits else pod.size for pod in pods]
    for resource, used in ((CPU, Usage.REQUESTED_CPU), (RAM, Usage.REQUESTED_MEMORY), (DISK, Usage.REQUESTED_DISK)):
        index = resource.index
        yield cluster.allocatable(resource.name) - cluster.used(used), [pod.requests[index] for pod in pods]
        yield resource.limit(cluster) - resource.used(cluster), [size[index] for size in sizes]
    for name in pods[0].extended:
        if not name.startswith(keys.PREFIX):
            yield cluster.allocatable(name) - requested(cluster, name), [pod.extended.get(name, 0) for pod in pods]

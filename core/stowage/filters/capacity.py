"""AggregateRamFilter, AggregateDiskFilter and AggregateCoreFilter."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from stowage.api.quantity import format_amount
from stowage.cluster import Cluster, Host, Ints, PodInfo
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.filters.blockers import named
from stowage.inventory.capacity import CPU, DISK, RAM, Resource, limit_hosts, size_on


class _CapacityFilter(Filter):
    """Passes a host when size <= allocatable, and used + size <= allocatable x ratio."""

    resource: ClassVar[Resource]
    noun: ClassVar[str]

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        resource, pod = self.resource, request.info
        size: int | Ints = pod.size[resource.index]
        if pod.limit_size[resource.index] != size and (limits := limit_hosts(cluster)).any():
            size = np.where(limits, pod.limit_size[resource.index], size)
        if pod.limit_size[resource.index]:
            yield Check(
                cluster.allocatable(resource.name) >= size,
                f"the pod needs more {self.noun} than the whole host has",
                lambda host: self._too_large(pod, host),
            )
        yield Check(
            resource.used(cluster) + size <= resource.limit(cluster),
            f"not enough free {self.noun}",
            lambda host: self._too_full(pod, cluster, host),
        )

    def _size(self, pod: PodInfo, host: Host) -> int:
        return size_on(host, pod, self.config)[self.resource.index]

    def _shown(self, amount: float) -> str:
        return format_amount(self.resource.name, amount) + (" CPU" if self.resource is CPU else "")

    def _too_large(self, pod: PodInfo, host: Host) -> Detail:
        size, allocatable = self._size(pod, host), host.allocatable.get(self.resource.name, 0)
        return Detail(
            f"needs {self._shown(size)}, and its allocatable {self.resource.name} is {self._shown(allocatable)}",
            f"ask for {self._shown(allocatable)} or less; no ratio lets one pod exceed its host",
        )

    def _too_full(self, pod: PodInfo, cluster: Cluster, host: Host) -> Detail:
        resource = self.resource
        size, used = self._size(pod, host), resource.used_on(host, cluster)
        allocatable, limit = host.allocatable.get(resource.name, 0), int(resource.limit(cluster)[host.row])
        short = used + size - limit
        fix = f"free {self._shown(short)}"
        # No ratio helps once requests fill the node, since Kubernetes checks those itself.
        requested = sum(each.requests[resource.index] for each in (pod, *cluster.pods_on(host)))
        if allocatable and requested <= allocatable:
            fix += f", or raise {resource.ratio_key} to {math.ceil(100 * (used + size) / allocatable) / 100:g}"
        return Detail(
            f"needs {self._shown(size)}, {self._shown(max(limit - used, 0))} free: {self._shown(used)} used of "
            f"{self._shown(allocatable)} x {resource.ratio(host, self.config):g}",
            fix,
            self._largest(cluster, host, short),
            min(short / max(size, 1), 1.0),
        )

    def _largest(self, cluster: Cluster, host: Host, short: int) -> tuple[str, ...]:
        """The fewest pods whose leaving would make the room."""
        pods = []
        for pod in sorted(cluster.pods_on(host), key=lambda pod: (-self._size(pod, host), str(pod))):
            if short > 0 and not pod.daemon and self._size(pod, host):
                short -= self._size(pod, host)
                pods.append(pod)
        return named(pods)


class AggregateRamFilter(_CapacityFilter, position=60, always_on=True, aliases=("RamFilter",)):
    resource = RAM
    noun = "memory"


class AggregateDiskFilter(_CapacityFilter, position=70, always_on=True, aliases=("DiskFilter",)):
    resource = DISK
    noun = "disk"


class AggregateCoreFilter(_CapacityFilter, position=80, always_on=True, aliases=("CoreFilter",)):
    resource = CPU
    noun = "CPU"

"""Each host's CPU, memory and disk: what it has, what its ratio allows, and what its pods use."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from stowage.api import requests
from stowage.cluster import Cluster, Host, Ints, Mask, PodInfo, Usage
from stowage.config import Config, Option, readers
from stowage.inventory.metadata import smallest

SIZE_FROM = Option("size_from", readers.one_of("requests", "limits"), "requests", "What counts as a pod's size")
_NO_LIMIT = 1 << 62


def _ratio(name: str, nova_default: float | None = None) -> Option[float]:
    text = "The pods' sizes may add up to allocatable times this"
    return Option(name, readers.POSITIVE, 1.0, text, (f"initial_{name}",), nova_default)


CPU_RATIO = _ratio("cpu_allocation_ratio", nova_default=4.0)
RAM_RATIO = _ratio("ram_allocation_ratio")
DISK_RATIO = _ratio("disk_allocation_ratio")


def counts_limits(host: Host, config: Config) -> bool:
    """Whether `size_from` is `limits` here. Where aggregates disagree that wins, as the stricter."""
    values = host.metadata.get("size_from", ())
    return "limits" in values or ("requests" not in values and config[SIZE_FROM] == "limits")


def size_on(host: Host, pod: PodInfo, config: Config) -> requests.Size:
    return pod.limit_size if counts_limits(host, config) else pod.size


def limit_hosts(cluster: Cluster) -> Mask:
    return cluster.column("counts limits", lambda host: counts_limits(host, cluster.config), np.bool_)


def by_size_from(cluster: Cluster, by_requests: Usage, by_limits: Usage) -> Ints:
    """For each host, whichever of the two sums its `size_from` selects."""
    if not cluster.aggregates:
        return cluster.used(by_limits if cluster.config[SIZE_FROM] == "limits" else by_requests)
    limits = limit_hosts(cluster)
    if not np.count_nonzero(limits):
        return cluster.used(by_requests)
    return np.where(limits, cluster.used(by_limits), cluster.used(by_requests))


@dataclass(frozen=True, slots=True)
class Resource:
    name: str
    option: Option[float]
    # Its place in a Size.
    index: int
    by_requests: Usage
    by_limits: Usage

    @property
    def ratio_key(self) -> str:
        return self.option.name

    def ratio(self, host: Host, config: Config) -> float:
        return smallest(host, self.ratio_key, config[self.option], float)

    def limit(self, cluster: Cluster) -> Ints:
        """Allocatable times the ratio."""

        def compute(host: Host) -> int:
            return _scaled(host.allocatable.get(self.name, 0), self.ratio(host, cluster.config))

        return cluster.column(("limit", self.name), compute, np.int64)

    def used(self, cluster: Cluster) -> Ints:
        return by_size_from(cluster, self.by_requests, self.by_limits)

    def used_on(self, host: Host, cluster: Cluster) -> int:
        return int(cluster.used(self.by_limits if counts_limits(host, cluster.config) else self.by_requests)[host.row])


CPU = Resource(requests.CPU, CPU_RATIO, 0, Usage.SIZE_CPU, Usage.LIMIT_CPU)
RAM = Resource(requests.MEMORY, RAM_RATIO, 1, Usage.SIZE_MEMORY, Usage.LIMIT_MEMORY)
DISK = Resource(requests.DISK, DISK_RATIO, 2, Usage.SIZE_DISK, Usage.LIMIT_DISK)


@lru_cache(maxsize=1024)
def _scaled(amount: int, ratio: float) -> int:
    # In decimal, as the ratio was written: in binary, 100 x 0.29 falls just short of 29.
    return max(min(int(amount * Fraction(str(ratio))), _NO_LIMIT), -1)

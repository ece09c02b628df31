"""What a host's pods hold. The books are a function of those pods alone, so a restart arrives at the same ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np

from stowage.api import keys
from stowage.api.annotations import string_map
from stowage.api.claim import Claim
from stowage.cluster import Cluster, Host, PodInfo
from stowage.errors import StowageError
from stowage.filters.blockers import named
from stowage.filters.specs.values import Specs

T = TypeVar("T")


# Whether a claim still describes the host, whose inventory may have changed since. If not, the pod's spec stands in.
Stands = Callable[[Claim], bool]


def claims(cluster: Cluster, host: Host, stands: Stands = bool) -> Iterator[tuple[PodInfo, Claim]]:
    return ((pod, pod.claim) for pod in cluster.pods_on(host) if pod.claim and stands(pod.claim))


def unclaimed(
    cluster: Cluster, host: Host, parse: Callable[[PodInfo, Specs], T | None], stands: Stands = bool
) -> list[tuple[PodInfo, T]]:
    """What the pods with no claim ask for, in a fixed order. A malformed request holds nothing."""
    found = []
    for pod in cluster.pods_on(host):
        if pod.annotations and not (pod.claim and stands(pod.claim)) and not pod.daemon:
            with suppress(StowageError):
                if wanted := parse(pod, _extra_specs(pod, cluster)):
                    found.append((pod, wanted))
    return sorted(found, key=lambda item: (item[0].namespace, item[0].name, item[0].uid))


def kept(cluster: Cluster, host: Host, count: Callable[[Cluster, Host], T]) -> T:
    """`count(cluster, host)`, worked out again only after the host or its pods change."""
    # Boxed, because numpy would spread a sequence over the column.
    column = cluster.column(count, lambda each: _Box(count(cluster, each)), np.object_, pods=True)
    value: T = column[host.row].value
    return value


def blockers(pods: Iterable[PodInfo]) -> tuple[str, ...]:
    return named(sorted(set(pods), key=str))


class _Box:
    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value


def _extra_specs(pod: PodInfo, cluster: Cluster) -> Specs:
    flavor = cluster.flavors.get(pod.flavor)
    specs = flavor.spec.extra_specs if flavor else {}
    text = pod.annotations.get(keys.EXTRA_SPECS)
    return {**specs, **string_map(keys.EXTRA_SPECS, text)} if text else specs

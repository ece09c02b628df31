"""Naming the pods that stand in the way, for `explain`."""

from collections.abc import Callable, Iterable
from functools import cached_property

from stowage.cluster import Cluster, Host, Ints, PodInfo


class Neighbours:
    """Some pods, looked up by the domain that they are in. Nothing is computed until it is asked for."""

    def __init__(self, cluster: Cluster, domains: Ints, find: Callable[[], Iterable[PodInfo]]) -> None:
        self._cluster = cluster
        self._domains = domains
        self._find = find

    @cached_property
    def _by_domain(self) -> dict[int, list[PodInfo]]:
        found: dict[int, list[PodInfo]] = {}
        for pod in sorted(self._find(), key=str):
            if domain := int(self._domains[self._cluster.hosts.rows[pod.node]]):
                found.setdefault(domain, []).append(pod)
        return found

    def near(self, host: Host) -> list[PodInfo]:
        return self._by_domain.get(int(self._domains[host.row]), [])

    def anywhere(self) -> list[PodInfo]:
        return [pod for pods in self._by_domain.values() for pod in pods]


def named(pods: list[PodInfo], most: int = 20) -> tuple[str, ...]:
    return tuple(f"pod {pod}" for pod in pods[:most])


def crowding(count: int) -> float:
    """A Detail's gap when that many pods would have to move."""
    return count / (count + 1)


def blockers(pods: Iterable[PodInfo]) -> tuple[str, ...]:
    return named(sorted(set(pods), key=str))

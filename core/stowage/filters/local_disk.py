"""LocalDiskFilter."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stowage.api.claim import Claim
from stowage.api.quantity import format_bytes, whole
from stowage.cluster import Cluster, Host, Ints, PodInfo
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.filters.hosts import books
from stowage.filters.hosts.facts import readable_inventory
from stowage.filters.specs.devices import disk_request


class LocalDiskFilter(Filter):
    """Passes a host with `local_disk:disk_num` unclaimed disks, each of at least `local_disk:size_gb`."""

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        wanted = disk_request(request.extra_specs) if request.extra_specs else None
        if wanted is None:
            return

        def found(host: Host) -> int:
            return len(wanted.pick(books.kept(cluster, host, _disks).free))

        def detail(host: Host) -> Detail:
            sizes = _sizes(host)
            kind = f"local disks of {format_bytes(wanted.size)} or more" if wanted.size else "local disks"
            holders = [pod for index, pod in _disks(cluster, host).held.items() if sizes[index] >= wanted.size]
            short = wanted.count - found(host)
            return Detail(
                f"needs {wanted.count} {kind}, {found(host)} free of {found(host) + len(holders)}",
                f"free {short} of them" if len(holders) >= short else "add such disks to its inventory's localDisks",
                books.blockers(holders),
                short / wanted.count,
            )

        yield from readable_inventory(cluster)
        passes = cluster.column(wanted, lambda host: found(host) == wanted.count, np.bool_, pods=True)
        yield Check(passes, "not enough free local disks of the size asked for", detail)

    def room(self, request: Request, cluster: Cluster) -> Ints | None:
        wanted = disk_request(request.extra_specs)
        if wanted is None:
            return None

        def pods(host: Host) -> int:
            return sum(size >= wanted.size for size in books.kept(cluster, host, _disks).free.values()) // wanted.count

        return cluster.column(("room", wanted), pods, np.int64, pods=True)

    def claim(self, request: Request, cluster: Cluster, host: Host, claim: Claim) -> Claim:
        wanted = disk_request(request.extra_specs)
        return replace(claim, disks=wanted.pick(_disks(cluster, host).free)) if wanted else claim

    def reads(self, extra_spec: str) -> bool:
        return extra_spec in ("local_disk:disk_num", "local_disk:size_gb")


class _Disks(NamedTuple):
    """By index in the inventory: the size of each free disk, and the holder of each other one."""

    free: dict[int, int]
    held: dict[int, PodInfo]


def _sizes(host: Host) -> list[int]:
    return [whole(size) for size in host.inventory.local_disks or ()]


def _disks(cluster: Cluster, host: Host) -> _Disks:
    disks = _Disks({index: size for index, size in enumerate(_sizes(host)) if size > 0}, {})

    def take(pod: PodInfo, indexes: tuple[int, ...]) -> None:
        for index in indexes:
            if disks.free.pop(index, None) is not None:
                disks.held[index] = pod

    def stands(claim: Claim) -> bool:
        return all(index < len(host.inventory.local_disks or ()) for index in claim.disks)

    if disks.free:
        for pod, claim in books.claims(cluster, host, stands):
            take(pod, claim.disks)
        for pod, wanted in books.unclaimed(cluster, host, lambda pod, specs: disk_request(specs), stands):
            take(pod, wanted.pick(disks.free))
    return disks

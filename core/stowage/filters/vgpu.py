"""VGPUFilter."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stowage.api.claim import Claim, ClaimedVgpus
from stowage.api.requests import MAX_AMOUNT
from stowage.cluster import Cluster, Host, Ints, PodInfo
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.filters.hosts import books
from stowage.filters.hosts.facts import readable_inventory
from stowage.filters.hosts.metadata import listed
from stowage.filters.specs.devices import VgpuRequest, vgpu_request
from stowage.filters.specs.values import shown


class VGPUFilter(Filter):
    """Passes a host where one physical GPU, of `vgpu:type` if that is given, has `resources:VGPU` free."""

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        wanted = vgpu_request(request.extra_specs) if request.extra_specs else None
        if wanted is None:
            return

        def fits(host: Host) -> bool:
            return bool(host.inventory.vgpus and wanted.pick(books.kept(cluster, host, _gpus).free))

        yield from readable_inventory(cluster)
        yield Check(
            cluster.column(wanted, fits, np.bool_, pods=True),
            f"no GPU has enough free vGPUs{f' of type {shown(wanted.type)}' if wanted.type else ''}",
            lambda host: _detail(wanted, _gpus(cluster, host)),
        )

    def room(self, request: Request, cluster: Cluster) -> Ints | None:
        wanted = vgpu_request(request.extra_specs)
        if wanted is None:
            return None

        def pods(host: Host) -> int:
            free = sum(count for kind, count in books.kept(cluster, host, _gpus).free if wanted.type in ("", kind))
            return min(max(free, 0) // sum(wanted.counts), MAX_AMOUNT)

        return cluster.column(("room", wanted), pods, np.int64, pods=True)

    def claim(self, request: Request, cluster: Cluster, host: Host, claim: Claim) -> Claim:
        wanted = vgpu_request(request.extra_specs)
        return replace(claim, vgpus=wanted.pick(_gpus(cluster, host).free) or ()) if wanted else claim

    def reads(self, extra_spec: str) -> bool:
        return extra_spec == "vgpu:type" or (extra_spec.startswith("resources") and extra_spec.endswith(":VGPU"))


class _Gpus(NamedTuple):
    # (type, free vGPUs) for each physical GPU.
    free: list[tuple[str, int]]
    holders: list[tuple[str, PodInfo]]


def _gpus(cluster: Cluster, host: Host) -> _Gpus:
    gpus = _Gpus([(gpu.type, gpu.count) for gpu in host.inventory.vgpus or ()], [])

    def take(pod: PodInfo, claimed: Iterable[ClaimedVgpus]) -> None:
        for each in claimed:
            kind, count = gpus.free[each.gpu]
            gpus.free[each.gpu] = kind, max(count - each.count, 0)
            gpus.holders.append((kind, pod))

    def stands(claim: Claim) -> bool:
        return all(each.gpu < len(gpus.free) for each in claim.vgpus)

    if gpus.free:
        for pod, claim in books.claims(cluster, host, stands):
            take(pod, claim.vgpus)
        for pod, wanted in books.unclaimed(cluster, host, lambda pod, specs: vgpu_request(specs), stands):
            take(pod, wanted.pick(gpus.free) or _whatever_is_left(wanted, gpus))
    return gpus


def _whatever_is_left(wanted: VgpuRequest, gpus: _Gpus) -> list[ClaimedVgpus]:
    """For a pod that another scheduler put where it does not fit: it is using what there is."""
    roomiest = sorted((-count, index) for index, (kind, count) in enumerate(gpus.free) if wanted.type in ("", kind))
    return [ClaimedVgpus(index, count) for (_, index), count in zip(roomiest, wanted.counts, strict=False)]


def _detail(wanted: VgpuRequest, gpus: _Gpus) -> Detail:
    free = [count for kind, count in gpus.free if wanted.type in ("", kind)]
    if not free:
        types = listed({kind for kind, _ in gpus.free})
        text = f"its GPUs offer only {types}" if types else "it has no vGPUs"
        return Detail(text, f"ask for one of {types}" if types else "list its GPUs in its inventory's vgpus")
    short = max(wanted.counts[0] - max(free), 1)
    return Detail(
        f"needs {' + '.join(map(str, wanted.counts))} vGPUs, each lot on one GPU{' of its own' * wanted.isolate}; "
        f"its GPUs have {', '.join(map(str, free))} free",
        f"free {short} on one GPU",
        books.blockers(pod for kind, pod in gpus.holders if wanted.type in ("", kind)),
        short / sum(wanted.counts),
    )

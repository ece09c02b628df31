"""PciPassthroughFilter."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from stowage.api.claim import Claim
from stowage.cluster import Cluster, Host, Ints, PodInfo
from stowage.config import Config
from stowage.filters.base import Check, Detail, Filter, Request, RequestError
from stowage.filters.hosts import books
from stowage.filters.hosts.metadata import listed
from stowage.filters.specs.devices import PCI_ALIAS, alias_request
from stowage.filters.specs.values import Specs, shown


class PciPassthroughFilter(Filter):
    """Passes a host that has the devices of `pci_passthrough:alias` free.

    An alias stands for an extended resource. A pod that asks both ways holds the larger number, not the sum.
    """

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        aliases, extended = self.config.pci_aliases, request.info.extended
        if PCI_ALIAS not in request.extra_specs and not (aliases and extended):
            return
        needed = _devices(request.extra_specs, self.config)
        for name in alias_request(request.extra_specs):
            if aliases[name].node_selector:
                yield _model_check(cluster, name)
        # Kubernetes cannot see the devices held by alias alone, so a plain request is checked against them too.
        needed |= Counter({alias.resource: extended.get(alias.resource, 0) for alias in aliases.values()})
        for resource, count in needed.items():
            yield _count_check(cluster, resource, count)

    def room(self, request: Request, cluster: Cluster) -> Ints | None:
        needed = +_devices(request.extra_specs, self.config)
        rooms = [free_devices(cluster, resource) // count for resource, count in needed.items()]
        return np.minimum.reduce(rooms) if rooms else None

    def claim(self, request: Request, cluster: Cluster, host: Host, claim: Claim) -> Claim:
        if PCI_ALIAS not in request.extra_specs:
            return claim
        return replace(claim, devices=dict(_devices(request.extra_specs, self.config)))

    def reads(self, extra_spec: str) -> bool:
        return extra_spec == PCI_ALIAS


def free_devices(cluster: Cluster, resource: str) -> Ints:
    def compute(host: Host) -> int:
        total = host.allocatable.get(resource, 0)
        return total and max(total - sum(_holders(cluster, host, resource).values()), 0)

    return cluster.column(("free devices", resource), compute, np.int64, pods=True)


def _devices(specs: Specs, config: Config) -> Counter[str]:
    """Extended resource -> how many the aliases ask for."""
    found: Counter[str] = Counter()
    for name, count in alias_request(specs).items():
        if name not in config.pci_aliases:
            raise RequestError(f"PCI alias {shown(name)!r} is not in the configuration's pci_aliases")
        found[config.pci_aliases[name].resource] += count
    return found


def _holders(cluster: Cluster, host: Host, resource: str) -> Counter[PodInfo]:
    requested = Counter({pod: pod.extended[resource] for pod in cluster.pods_on(host) if resource in pod.extended})
    by_alias = Counter(
        {pod: claim.devices[resource] for pod, claim in books.claims(cluster, host) if resource in claim.devices}
    )
    by_alias.update(dict(books.unclaimed(cluster, host, lambda pod, specs: _devices(specs, cluster.config)[resource])))
    return requested | by_alias


def _model_check(cluster: Cluster, name: str) -> Check:
    selector = cluster.config.pci_aliases[name].node_selector

    def missing(host: Host) -> list[str]:
        return [
            f"{key}={value}" for key, value in selector.items() if value not in (host.labels.get(key), host.domain(key))
        ]

    return Check(
        cluster.column(("pci alias", name), lambda host: not missing(host), np.bool_),
        f"the host has no devices of PCI alias {shown(name)}",
        lambda host: Detail(f"it lacks the label {listed(missing(host))}", "label the node, if it has such devices"),
    )


def _count_check(cluster: Cluster, resource: str, count: int) -> Check:
    def detail(host: Host) -> Detail:
        total, free = host.allocatable.get(resource, 0), int(free_devices(cluster, resource)[host.row])
        return Detail(
            f"needs {count} {resource}, {free} free of {total}",
            f"free {count - free}" if count <= total else f"have its device plug-in offer {count} {resource}",
            books.blockers(_holders(cluster, host, resource)),
            (count - free) / count,
        )

    return Check(free_devices(cluster, resource) >= count, f"not enough free PCI devices ({resource})", detail)

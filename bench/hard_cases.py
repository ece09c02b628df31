"""Requests that leave the common path, and the many groups and aggregates that they are made among."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bench import objects
from bench.objects import Object, resource
from bench.scale import Scale
from stowage.api import keys

CONFIG = {"pci_aliases": {"gpu": {"resource": objects.GPU}}}


class Case(NamedTuple):
    # From a number that no earlier call had.
    pod: Callable[[int], Object]
    # Part of the reason, for a pod that must be refused.
    refusal: str = ""


def rules(scale: Scale) -> Iterator[Object]:
    """Each host is in one aggregate, which gives it cells, disks and GPUs. Each group selects one running set."""
    yield resource("Flavor", objects.RESIDENT_FLAVOR, vcpus=2, ram="4Gi")
    yield resource("Flavor", "large", vcpus=8, ram="32Gi")
    for number in range(scale.aggregates):
        cells = 2 if number % 2 else 4
        inventory = {
            "numa": [{"cpus": 64 // cells, "memory": f"{256 // cells}Gi"}] * cells,
            "localDisks": ["960Gi"] * (2 + number % 3),
            "vgpus": [{"type": "nvidia-35", "count": 8}] * (number % 3),
        }
        hosts = [objects.node_name(host) for host in range(number, scale.nodes, scale.aggregates)]
        metadata = {"ssd": str(number % 2 == 0).lower(), "cpu_allocation_ratio": str(1 + number % 4)}
        yield resource("HostAggregate", f"pool-{number}", hosts=hosts, metadata=metadata, inventory=inventory)
    for number in range(scale.groups):
        selector = {"matchLabels": {"app": f"app-{number:07}"}}
        yield resource("ServerGroup", f"set-{number}", policy="anti-affinity", podSelector=selector)
    yield resource("ServerGroup", "gang-apart", policy="anti-affinity", initialSize=scale.gang)
    yield resource("ServerGroup", "gang-rack", policy="affinity", topologyKey=objects.RACK, initialSize=scale.gang)
    yield resource("ServerGroup", "gang-zones", policy="anti-affinity", topologyKey=keys.ZONE, initialSize=4)


def cases(scale: Scale) -> dict[str, Case]:
    def asking(specs: dict[str, str], flavor: str = "") -> Callable[[int], Object]:
        annotations = {keys.EXTRA_SPECS: json.dumps(specs)} | ({keys.FLAVOR: flavor} if flavor else {})
        return lambda number: objects.pod(f"case-{number}", annotations=annotations)

    def joining(group: str) -> Callable[[int], Object]:
        return lambda number: objects.pod(f"case-{number}", labels={keys.SERVER_GROUP: group})

    def avoiding(selector: Callable[[int], Object]) -> Callable[[int], Object]:
        return lambda number: objects.pod(f"case-{number}", affinity=objects.apart_from(selector(number)))

    def expression(key: str, operator: str, *values: str) -> Object:
        return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}

    def new_numa_shape(number: int) -> Object:
        document = asking({"hw:numa_nodes": "2"})(number)
        document["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "4", "memory": f"{4096 + 2 * number}Mi"}}
        return document

    return {
        "plain pod": Case(lambda number: objects.pod(f"case-{number}")),
        "member of one of many groups": Case(lambda number: objects.pod(f"app-{number % scale.groups:07}", 9)),
        "aggregate metadata": Case(asking({"aggregate_instance_extra_specs:ssd": "true"})),
        "two NUMA cells": Case(asking({"hw:numa_nodes": "2"}, "large")),
        "two NUMA cells, a new size each time": Case(new_numa_shape),
        "PCI device": Case(asking({"pci_passthrough:alias": "gpu:2"})),
        "vGPU": Case(asking({"resources:VGPU": "2"})),
        "local disks": Case(asking({"local_disk:disk_num": "3", "local_disk:size_gb": "500"})),
        "new selector, one set": Case(avoiding(lambda number: {"matchLabels": {"app": f"app-{number:07}"}})),
        "new selector, a quarter of all pods": Case(avoiding(lambda n: expression("tier", "In", "tier-0", f"x{n}"))),
        "new selector, negative": Case(
            avoiding(lambda n: expression("tier", "NotIn", "tier-1", "tier-2", "tier-3", f"x{n}"))
        ),
        "fits nowhere": Case(asking({"hw:numa_nodes": "8"}, "large"), "NUMATopologyFilter"),
        "initialSize, apart": Case(joining("gang-apart")),
        "initialSize, in one rack": Case(joining("gang-rack")),
        "initialSize, no room": Case(joining("gang-zones"), "no room for its initialSize"),
    }

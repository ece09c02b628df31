"""A pod's effective requests and limits, computed as kube-scheduler computes them.

CPU is in millicores and everything else in whole units.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from stowage.api.objects import Container, Pod, ResourceList, Resources
from stowage.api.quantity import milli

Amounts = dict[str, int]

CPU = "cpu"
MEMORY = "memory"
DISK = "ephemeral-storage"
PODS = "pods"

# 8 PiB. Sums over a host's pods then stay inside int64, whatever a pod asks for.
MAX_AMOUNT = 1 << 53


class Size(NamedTuple):
    cpu: int = 0
    memory: int = 0
    disk: int = 0

    @classmethod
    def of(cls, amounts: Mapping[str, int]) -> "Size":
        return cls(amounts.get(CPU, 0), amounts.get(MEMORY, 0), amounts.get(DISK, 0))

    def at_least(self, other: "Size") -> "Size":
        return Size(max(self.cpu, other.cpu), max(self.memory, other.memory), max(self.disk, other.disk))


def amounts(resources: ResourceList) -> Amounts:
    return _rounded(_millis(resources))


def effective_requests(pod: Pod) -> Amounts:
    """For a pod that is being resized, each container counts the most that it may be holding."""
    statuses = {
        status.name: status
        for status in (*pod.status.container_statuses, *pod.status.init_container_statuses)
        if status.resources is not None
    }
    infeasible = bool(statuses) and any(
        condition.type == "PodResizePending" and condition.reason == "Infeasible" for condition in pod.status.conditions
    )

    def requests(container: Container, resizable: bool) -> Amounts:
        wanted = container.resources.requests if container.resources else None
        status = statuses.get(container.name) if resizable else None
        if status is None or status.resources is None:
            return _millis(wanted)
        found = _millis(status.resources.requests)
        for other in (status.allocated_resources, None if infeasible else wanted):
            if other != status.resources.requests:
                _raise_to(found, _millis(other))
        return found

    total = _total(pod, requests, (pod.spec.resources or Resources()).requests)
    _add(total, _millis(pod.spec.overhead))
    return _rounded(total)


def effective_limits(pod: Pod) -> Amounts:
    def limits(container: Container, resizable: bool) -> Amounts:
        return _millis(container.resources.limits if container.resources else None)

    total = _total(pod, limits, (pod.spec.resources or Resources()).limits)
    # Overhead does not turn "unlimited" into a limit.
    _add(total, {name: amount for name, amount in _millis(pod.spec.overhead).items() if total.get(name)})
    return _rounded(total)


def _total(pod: Pod, of: Callable[[Container, bool], Amounts], pod_level: ResourceList | None) -> Amounts:
    total: Amounts = {}
    for container in pod.spec.containers:
        _add(total, of(container, True))
    sidecars: Amounts = {}
    init_peak: Amounts = {}
    for container in pod.spec.init_containers:
        if container.restart_policy == "Always":
            _add(sidecars, of(container, True))
        else:
            step = of(container, False)
            _add(step, sidecars)
            _raise_to(init_peak, step)
    _add(total, sidecars)
    _raise_to(total, init_peak)
    for name, amount in _millis(pod_level).items():
        if name in (CPU, MEMORY) or name.startswith("hugepages-"):
            total[name] = amount
    return total


def _millis(resources: ResourceList | None) -> Amounts:
    return {name: milli(quantity) for name, quantity in resources.items()} if resources else {}


def _rounded(millis: Amounts) -> Amounts:
    return {
        name: min(amount if name == CPU else -(-amount // 1000), MAX_AMOUNT)
        for name, amount in millis.items()
        if amount > 0
    }


def _add(total: Amounts, more: Amounts) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount


def _raise_to(total: Amounts, floor: Amounts) -> None:
    for name, amount in floor.items():
        if amount > total.get(name, 0):
            total[name] = amount

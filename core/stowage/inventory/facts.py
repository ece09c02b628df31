"""A host's capabilities and traits: what its Node and Node Feature Discovery say, under what its inventory says."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from stowage.api import keys
from stowage.api.quantity import GIB, MIB
from stowage.cluster import Cluster, Host, Usage
from stowage.inventory.capacity import CPU, DISK, RAM
from stowage.inventory.specs.architecture import nova_architecture

_NFD = "feature.node.kubernetes.io/"
_CPUID = f"{_NFD}cpu-cpuid."
# Where Node Feature Discovery spells a CPU flag otherwise than libvirt does, or than Placement's traits do.
_LIBVIRT_FLAGS = {"AESNI": "aes", "CLMUL": "pclmuldq", "FMA3": "fma", "SSE4": "sse4.1", "SSE42": "sse4.2"}
_TRAIT_FLAGS = {"SSE4": "SSE41", "BMI1": "BMI"}
HYPERTHREADING = "HW_CPU_HYPERTHREADING"
_LABEL_TRAITS = {
    f"{_NFD}cpu-hardware_multithreading": HYPERTHREADING,
    f"{_NFD}network-sriov.capable": "HW_NIC_SRIOV",
    f"{_NFD}storage-nonrotationaldisk": "STORAGE_DISK_SSD",
}


def addresses(host: Host) -> list[str]:
    """The node's internal addresses, else its external ones."""
    for kind in ("InternalIP", "ExternalIP"):
        if found := [each.address for each in host.status.addresses if each.type == kind]:
            return found
    return []


def _node_architecture(host: Host) -> str:
    return nova_architecture(host.labels.get(keys.ARCH) or host.status.node_info.architecture)


def _cpu_flags(host: Host) -> list[str]:
    return sorted(
        key[len(_CPUID) :] for key, value in host.labels.items() if key.startswith(_CPUID) and value == "true"
    )


def _cpu_info(host: Host) -> dict[str, Any]:
    return {
        "arch": _node_architecture(host) or None,
        "vendor": host.labels.get(f"{_NFD}cpu-model.vendor_id"),
        "family": host.labels.get(f"{_NFD}cpu-model.family"),
        "model": host.labels.get(f"{_NFD}cpu-model.id"),
        "features": [_LIBVIRT_FLAGS.get(flag, flag.lower()) for flag in _cpu_flags(host)] or None,
    }


def _whole(amount: float) -> float:
    return int(amount) if amount == int(amount) else amount


# Under the names of Nova's HostState.
_OF_THE_NODE: dict[str, Callable[[Host], Any]] = {
    "cpu_info": _cpu_info,
    "host": lambda host: host.name,
    "nodename": lambda host: host.name,
    "hypervisor_hostname": lambda host: host.name,
    "host_ip": lambda host: next(iter(addresses(host)), None),
    "vcpus_total": lambda host: _whole(host.allocatable.get(CPU.name, 0) / 1000),
    "total_usable_ram_mb": lambda host: host.allocatable.get(RAM.name, 0) // MIB,
    "total_usable_disk_gb": lambda host: host.allocatable.get(DISK.name, 0) // GIB,
}
OF_THE_PODS: dict[str, Callable[[Host, Cluster], Any]] = {
    "vcpus_used": lambda host, cluster: _whole(CPU.used_on(host, cluster) / 1000),
    "free_ram_mb": lambda host, cluster: (host.allocatable.get(RAM.name, 0) - RAM.used_on(host, cluster)) // MIB,
    "free_disk_mb": lambda host, cluster: (host.allocatable.get(DISK.name, 0) - DISK.used_on(host, cluster)) // MIB,
    "num_instances": lambda host, cluster: int(cluster.used(Usage.INSTANCES)[host.row]),
    "num_io_ops": lambda host, cluster: int(cluster.used(Usage.STARTING)[host.row]),
}


def declared(host: Host, *path: str) -> Any:
    """The value at that path in the inventory's capabilities, or None."""
    return _walk(host.inventory.capabilities, path)


def capability(host: Host, cluster: Cluster, path: Sequence[str]) -> Any:
    """The value that `capabilities:A:B` refers to, or None."""
    if (value := declared(host, *path)) is not None:
        return value
    if path[0] in _OF_THE_NODE:
        return _walk(_OF_THE_NODE[path[0]](host), path[1:])
    return _walk(OF_THE_PODS[path[0]](host, cluster), path[1:]) if path[0] in OF_THE_PODS else None


def architecture(host: Host) -> str:
    return nova_architecture(str(declared(host, "cpu_info", "arch") or "")) or _node_architecture(host)


def traits(host: Host) -> frozenset[str]:
    arch = architecture(host)
    family = "X86" if arch in ("x86_64", "i686") else arch.upper()
    return frozenset(
        (
            *(host.inventory.traits or ()),
            *(f"{prefix}_ARCH_{arch.upper()}" for prefix in ("HW", "COMPUTE") if arch),
            *(f"HW_CPU_{family}_{_TRAIT_FLAGS.get(flag, flag)}" for flag in _cpu_flags(host)),
            *(trait for label, trait in _LABEL_TRAITS.items() if host.labels.get(label) == "true"),
        )
    )


def _walk(value: Any, path: Sequence[str]) -> Any:
    for step in path:
        if isinstance(value, str):
            # Nova keeps cpu_info as JSON text, and that is how it is exported.
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                return None
        value = value.get(step) if isinstance(value, dict) else None
    return value

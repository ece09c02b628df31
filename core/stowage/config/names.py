"""The names by which the configuration refers to filters and weighers."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.metadata import entry_points

FILTER_ENTRY_POINTS = "stowage.filters"
WEIGHER_ENTRY_POINTS = "stowage.weighers"

DEFAULT_FILTERS = (
    "NodeAffinityFilter",
    "PodAffinityFilter",
    "RetryFilter",
    "AvailabilityZoneFilter",
    "ComputeFilter",
    "AggregateRamFilter",
    "AggregateDiskFilter",
    "AggregateCoreFilter",
    "TraitsFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAffinityFilter",
    "ServerGroupAntiAffinityFilter",
    "NumInstancesFilter",
    "SameHostFilter",
    "DifferentHostFilter",
    "LocalDiskFilter",
    "DedicatedCloudFilter",
    "AggregateInstanceExtraSpecsFilter",
    "PciPassthroughFilter",
    "VGPUFilter",
    "NUMATopologyFilter",
)
ALWAYS_ON = (
    "NodeAffinityFilter",
    "PodAffinityFilter",
    "ComputeFilter",
    "AggregateRamFilter",
    "AggregateDiskFilter",
    "AggregateCoreFilter",
    "TraitsFilter",
    "DedicatedCloudFilter",
)
OPTIONAL_FILTERS = (
    "AggregateImagePropertiesIsolation",
    "AggregateIoOpsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateNumInstancesFilter",
    "AggregateTypeAffinityFilter",
    "AllHostsFilter",
    "IoOpsFilter",
    "IsolatedHostsFilter",
    "SimpleCIDRAffinityFilter",
)
FILTER_ALIASES = {
    "RamFilter": "AggregateRamFilter",
    "DiskFilter": "AggregateDiskFilter",
    "CoreFilter": "AggregateCoreFilter",
}
_EXACT = "pods share their hosts, so an exact fit has no meaning; give such hosts an isolated aggregate"
UNSUPPORTED_FILTERS = {
    "JsonFilter": "its queries read Nova's internal host state; use node affinity or capabilities: extra specs",
    "MetricsFilter": "Kubernetes nodes report no Nova compute metrics; write a plug-in that reads your own",
    "TrustedFilter": "it needs an OpenAttestation server; give attested hosts a trait and require that",
    "TypeAffinityFilter": "Nova removed it; use AggregateTypeAffinityFilter",
    "ExactRamFilter": _EXACT,
    "ExactCoreFilter": _EXACT,
    "ExactDiskFilter": _EXACT,
}

WEIGHERS = (
    "RAMWeigher",
    "CPUWeigher",
    "DiskWeigher",
    "IoOpsWeigher",
    "NumInstancesWeigher",
    "PCIWeigher",
    "BuildFailureWeigher",
)
# Soft groups are a ranking tier of their own, always on, so these names select nothing.
_SOFT_GROUP_WEIGHERS = ("ServerGroupSoftAffinityWeigher", "ServerGroupSoftAntiAffinityWeigher")
UNSUPPORTED_WEIGHERS = {
    "CrossCellWeigher": "Kubernetes has no cells to move between",
    "HypervisorVersionWeigher": "pods have no hypervisor; use preferred node affinity on a version label",
    "ImagePropertiesWeigher": "use preferred pod affinity to draw like pods together",
    "MetricsWeigher": "Kubernetes nodes report no Nova compute metrics; write a plug-in that reads your own",
}


def nearest(word: str, known: Iterable[str]) -> str:
    """The known name most like `word`, whatever its case."""
    folded = {name.casefold(): name for name in known}
    return folded[get_close_matches(word.casefold(), folded, n=1, cutoff=0)[0]]


def filter_names(written: Iterable[str]) -> tuple[str, ...]:
    """Canonical names in order, each once. Raises ValueError for one that is unknown or unsupported."""
    known = (*DEFAULT_FILTERS, *OPTIONAL_FILTERS, *FILTER_ALIASES)
    names = (_resolve(name, "filter", known, UNSUPPORTED_FILTERS, FILTER_ENTRY_POINTS) for name in written)
    return tuple(dict.fromkeys(FILTER_ALIASES.get(name, name) for name in names))


def weigher_names(written: Iterable[str]) -> tuple[str, ...]:
    """As `filter_names`. `all_weighers` stands for every built-in weigher."""
    known = (*WEIGHERS, *_SOFT_GROUP_WEIGHERS, "all_weighers")
    names: list[str] = []
    for each in written:
        name = _resolve(each, "weigher", known, UNSUPPORTED_WEIGHERS, WEIGHER_ENTRY_POINTS)
        if name not in _SOFT_GROUP_WEIGHERS:
            names.extend(WEIGHERS if name == "all_weighers" else [name])
    return tuple(dict.fromkeys(names))


def _resolve(written: str, kind: str, known: tuple[str, ...], unsupported: dict[str, str], group: str) -> str:
    if not re.fullmatch(r"[\w.-]+", written):
        # Not quoted: in a nova.conf this may be another option, indented by mistake, with its secret.
        raise ValueError(f"expected {kind} names separated by commas")
    name = written.rpartition(".")[2] if written.startswith("nova.scheduler.") else written
    if name in known:
        return name
    plugins = entry_points(group=group).names
    if name in plugins:
        return name
    if name in unsupported:
        raise ValueError(f"{name} is not supported: {unsupported[name]}")
    raise ValueError(f"unknown {kind} {written!r}; did you mean {nearest(name, (*known, *plugins))}?")

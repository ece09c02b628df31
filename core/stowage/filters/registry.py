"""From the names in the configuration to filters."""

from stowage.config import Config
from stowage.config.names import FILTER_ENTRY_POINTS
from stowage.filters.aggregate_extra_specs import AggregateInstanceExtraSpecsFilter
from stowage.filters.aggregate_isolation import (
    AggregateImagePropertiesIsolation,
    AggregateMultiTenancyIsolation,
    AggregateTypeAffinityFilter,
)
from stowage.filters.all_hosts import AllHostsFilter
from stowage.filters.availability_zone import AvailabilityZoneFilter
from stowage.filters.base import Filter
from stowage.filters.capacity import AggregateCoreFilter, AggregateDiskFilter, AggregateRamFilter
from stowage.filters.cidr_affinity import SimpleCIDRAffinityFilter
from stowage.filters.compute import ComputeFilter
from stowage.filters.compute_capabilities import ComputeCapabilitiesFilter
from stowage.filters.dedicated_cloud import DedicatedCloudFilter
from stowage.filters.host_limits import (
    AggregateIoOpsFilter,
    AggregateNumInstancesFilter,
    IoOpsFilter,
    NumInstancesFilter,
)
from stowage.filters.image_properties import ImagePropertiesFilter
from stowage.filters.isolated_hosts import IsolatedHostsFilter
from stowage.filters.local_disk import LocalDiskFilter
from stowage.filters.node_affinity import NodeAffinityFilter
from stowage.filters.numa_topology import NUMATopologyFilter
from stowage.filters.pci_passthrough import PciPassthroughFilter
from stowage.filters.plugins import load_plugin
from stowage.filters.pod_affinity import PodAffinityFilter
from stowage.filters.retry import RetryFilter
from stowage.filters.same_host import DifferentHostFilter, SameHostFilter
from stowage.filters.server_group import ServerGroupAffinityFilter, ServerGroupAntiAffinityFilter
from stowage.filters.traits import TraitsFilter
from stowage.filters.vgpu import VGPUFilter

_CLASSES: tuple[type[Filter], ...] = (
    AggregateCoreFilter,
    AggregateDiskFilter,
    AggregateImagePropertiesIsolation,
    AggregateInstanceExtraSpecsFilter,
    AggregateIoOpsFilter,
    AggregateMultiTenancyIsolation,
    AggregateNumInstancesFilter,
    AggregateRamFilter,
    AggregateTypeAffinityFilter,
    AllHostsFilter,
    AvailabilityZoneFilter,
    ComputeCapabilitiesFilter,
    ComputeFilter,
    DedicatedCloudFilter,
    DifferentHostFilter,
    ImagePropertiesFilter,
    IoOpsFilter,
    IsolatedHostsFilter,
    LocalDiskFilter,
    NodeAffinityFilter,
    NUMATopologyFilter,
    NumInstancesFilter,
    PciPassthroughFilter,
    PodAffinityFilter,
    RetryFilter,
    SameHostFilter,
    ServerGroupAffinityFilter,
    ServerGroupAntiAffinityFilter,
    SimpleCIDRAffinityFilter,
    TraitsFilter,
    VGPUFilter,
)
FILTERS = {each.__name__: each for each in _CLASSES}


def build_filters(config: Config) -> list[Filter]:
    """The chain, in the order it runs. Raises ConfigError for a plug-in that cannot be loaded."""
    return [
        FILTERS[name](config) if name in FILTERS else load_plugin(FILTER_ENTRY_POINTS, name, Filter, config)  # type: ignore[type-abstract]
        for name in config.filter_chain
    ]

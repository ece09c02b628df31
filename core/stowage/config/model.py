"""The settings and their defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal

from stowage.config.names import ALWAYS_ON, DEFAULT_FILTERS, WEIGHERS
from stowage.errors import StowageError


class ConfigError(StowageError):
    """The configuration cannot be used. The message names the file, the line and the key."""


@dataclass(frozen=True, slots=True)
class PciAlias:
    """An extended resource, on the nodes that carry all of these labels."""

    resource: str
    node_selector: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    """Each attribute is named as its key, and `Config()` is the defaults. docs/configuration.md describes them."""

    enabled_filters: tuple[str, ...] = DEFAULT_FILTERS

    cpu_allocation_ratio: float = 1.0
    ram_allocation_ratio: float = 1.0
    disk_allocation_ratio: float = 1.0
    size_from: Literal["requests", "limits"] = "requests"
    max_instances_per_host: int | None = None
    max_io_ops_per_host: int = 8

    default_availability_zone: str = "nova"
    default_schedule_zone: str | None = None
    system_namespaces: tuple[str, ...] = ("kube-system",)
    limit_tenants_to_placement_aggregate: bool = False
    placement_aggregate_required_for_tenants: bool = False
    enable_isolated_aggregate_filtering: bool = False
    isolated_hosts: tuple[str, ...] = ()
    isolated_images: tuple[str, ...] = ()
    restrict_isolated_hosts_to_isolated_images: bool = True
    image_properties_default_architecture: str | None = None

    numa_default_nodes: int = 1
    packing_host_numa_cells_allocation_strategy: bool = False
    pci_aliases: Mapping[str, PciAlias] = field(default_factory=dict)

    weight_classes: tuple[str, ...] = WEIGHERS
    ram_weight_multiplier: float = 1.0
    cpu_weight_multiplier: float = 0.0
    disk_weight_multiplier: float = 0.0
    io_ops_weight_multiplier: float = 0.0
    num_instances_weight_multiplier: float = 0.0
    pci_weight_multiplier: float = 0.0
    build_failure_weight_multiplier: float = 0.0
    plugin_weight_multipliers: Mapping[str, float] = field(default_factory=dict)
    spread_controllers: bool = True
    host_subset_size: int = 64

    retry_seconds: float = 600.0
    max_attempts: int = 3
    hold_seconds: float = 120.0
    max_held_per_namespace: int = 100
    # Past kube-scheduler's own 600 s, so that it retries the pod before a rival can take the room.
    volume_timeout_seconds: float = 630.0

    @property
    def filter_chain(self) -> tuple[str, ...]:
        """The filters that run, in order. Unlisted always-on ones lead, as Placement precedes Nova's filters."""
        needed = (*ALWAYS_ON, "AvailabilityZoneFilter") if self.default_schedule_zone else ALWAYS_ON
        return (*(name for name in needed if name not in self.enabled_filters), *self.enabled_filters)


KEYS = tuple(setting.name for setting in fields(Config))

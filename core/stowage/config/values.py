"""How each key's value is read and checked. Every reader raises ValueError with what it expected."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from stowage.config.model import PciAlias
from stowage.config.names import filter_names, nearest, weigher_names

Reader = Callable[[object], Any]

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_RESOURCE = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?", re.ASCII)
# Far beyond any use, and small enough that no product of settings and sizes overflows.
_LARGEST = 1e15


def _expected(what: str, value: object) -> ValueError:
    found = "a list" if isinstance(value, list) else "a map" if isinstance(value, dict) else repr(value)[:80]
    return ValueError(f"expected {what}, not {found}")


def _number(what: str, accept: Callable[[float], bool] = math.isfinite) -> Callable[[object], float]:
    def read(value: object) -> float:
        text = str(value).strip() if isinstance(value, str | int | float) else ""
        if not (_NUMBER.fullmatch(text) and accept(float(text))):
            raise _expected(what, value)
        if abs(float(text)) > _LARGEST:
            raise _expected(f"a number no larger than {_LARGEST:g}", value)
        return float(text)

    return read


def _count(least: int) -> Reader:
    read = _number(f"a whole number of {least} or more", lambda number: number >= least and number.is_integer())
    return lambda value: int(read(value))


_multiplier = _number("a number")
_positive = _number("a number above 0", lambda number: number > 0)
_not_negative = _number("a number of 0 or more", lambda number: number >= 0)


def _boolean(value: object) -> bool:
    if not isinstance(value, str | int) or (answer := _BOOLEANS.get(str(value).strip().lower())) is None:
        raise _expected("true or false", value)
    return answer


def _text(value: object) -> str:
    if not (isinstance(value, str) and value.strip() and value.strip().isprintable()):
        raise _expected("a name", value)
    return value.strip()


def _words(value: object) -> tuple[str, ...]:
    """A list, or Nova's comma-separated form of one."""
    if isinstance(value, str):
        return tuple(word.strip() for word in value.split(",") if word.strip())
    if not isinstance(value, list):
        raise _expected("a list", value)
    return tuple(_text(item) for item in value)


def _size_from(value: object) -> str:
    choices = ("requests", "limits")
    if (word := _text(value)) not in choices:
        raise ValueError(f"expected requests or limits, not {word!r}; did you mean {nearest(word, choices)}?")
    return word


def _map_of(read: Reader) -> Callable[[object], Mapping[str, Any]]:
    def read_map(value: object) -> Mapping[str, Any]:
        if not isinstance(value, dict):
            raise _expected("a map", value)
        result = {}
        for key, item in value.items():
            name = _text(key)
            try:
                result[name] = read(item)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return result

    return read_map


def _label_value(value: object) -> str:
    if not isinstance(value, str):
        raise _expected("a label value in quotes", value)
    return value


def _pci_alias(value: object) -> PciAlias:
    if not isinstance(value, dict):
        raise _expected("a map such as {resource: nvidia.com/gpu}", value)
    known = ("resource", "nodeSelector")
    for key in value:
        if key not in known:
            raise ValueError(f"unknown key {key!r}; did you mean {nearest(str(key), known)}?")
    resource = value.get("resource")
    if not (isinstance(resource, str) and _RESOURCE.fullmatch(resource)):
        raise _expected("resource to be an extended resource such as nvidia.com/gpu", resource)
    selector = value.get("nodeSelector")
    return PciAlias(resource, {} if selector is None else _map_of(_label_value)(selector))


READERS: dict[str, Reader] = {
    "enabled_filters": lambda value: filter_names(_words(value)),
    "cpu_allocation_ratio": _positive,
    "ram_allocation_ratio": _positive,
    "disk_allocation_ratio": _positive,
    "size_from": _size_from,
    "max_instances_per_host": _count(1),
    "max_io_ops_per_host": _count(0),
    "default_availability_zone": _text,
    "default_schedule_zone": _text,
    "system_namespaces": _words,
    "limit_tenants_to_placement_aggregate": _boolean,
    "placement_aggregate_required_for_tenants": _boolean,
    "enable_isolated_aggregate_filtering": _boolean,
    "isolated_hosts": _words,
    "isolated_images": _words,
    "restrict_isolated_hosts_to_isolated_images": _boolean,
    "image_properties_default_architecture": _text,
    "numa_default_nodes": _count(0),
    "packing_host_numa_cells_allocation_strategy": _boolean,
    "pci_aliases": _map_of(_pci_alias),
    "weight_classes": lambda value: weigher_names(_words(value)),
    "ram_weight_multiplier": _multiplier,
    "cpu_weight_multiplier": _multiplier,
    "disk_weight_multiplier": _multiplier,
    "io_ops_weight_multiplier": _multiplier,
    "num_instances_weight_multiplier": _multiplier,
    "pci_weight_multiplier": _not_negative,
    "build_failure_weight_multiplier": _multiplier,
    "plugin_weight_multipliers": _map_of(_multiplier),
    "spread_controllers": _boolean,
    "host_subset_size": _count(0),
    "retry_seconds": _not_negative,
    "max_attempts": _count(1),
    "hold_seconds": _not_negative,
    "max_held_per_namespace": _count(0),
    "volume_timeout_seconds": _positive,
}
LISTS = frozenset({"enabled_filters", "weight_classes", "system_namespaces", "isolated_hosts", "isolated_images"})
MAPS = frozenset({"pci_aliases", "plugin_weight_multipliers"})

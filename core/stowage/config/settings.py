"""What both file formats come down to: keys with a value and a line, which are then checked alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from stowage.config.model import KEYS, Config, ConfigError
from stowage.config.names import WEIGHERS, nearest
from stowage.config.values import READERS
from stowage.logs import printable

# Nova's other names for a key, strongest first. The key itself beats them all.
OTHER_NAMES = {
    "cpu_allocation_ratio": ("initial_cpu_allocation_ratio",),
    "ram_allocation_ratio": ("initial_ram_allocation_ratio",),
    "disk_allocation_ratio": ("initial_disk_allocation_ratio",),
    "enabled_filters": ("scheduler_default_filters",),
    "host_subset_size": ("scheduler_host_subset_size",),
    "max_attempts": ("scheduler_max_attempts",),
    "weight_classes": ("scheduler_weight_classes",),
}
KNOWN_NAMES = frozenset(KEYS).union(*OTHER_NAMES.values())


@dataclass(frozen=True, slots=True)
class Setting:
    name: str
    value: object
    line: int


def error_at(source: str, line: int, problem: str) -> ConfigError:
    return ConfigError(printable(f"{source}:{line}: {problem}"))


def build_config(settings: Iterable[Setting], source: str) -> Config:
    """Of two settings with one name the later wins. A value of None leaves the default."""
    by_name = {setting.name: setting for setting in settings}
    for setting in by_name.values():
        if setting.name not in KNOWN_NAMES:
            problem = f"unknown key {setting.name!r}; did you mean {nearest(setting.name, KEYS)}?"
            raise error_at(source, setting.line, problem)

    values: dict[str, Any] = {}
    for key in KEYS:
        for name in (key, *OTHER_NAMES.get(key, ())):
            if name in by_name and by_name[name].value is not None:
                try:
                    values.setdefault(key, READERS[key](by_name[name].value))
                except ValueError as error:
                    raise error_at(source, by_name[name].line, f"{name}: {error}") from None
    config = Config(**values)

    for name in config.plugin_weight_multipliers:
        if name in WEIGHERS or name not in config.weight_classes:
            problem = f"plugin_weight_multipliers: {name!r} is not a plug-in that weight_classes lists"
            raise error_at(source, by_name["plugin_weight_multipliers"].line, problem)
    return config

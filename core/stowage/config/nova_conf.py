"""Reads a nova.conf by oslo.config's rules.

The file holds passwords. Options that Stowage does not use are dropped as they are read, and no message quotes a line.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import yaml

from stowage.config.model import Config
from stowage.config.settings import KNOWN_NAMES, OTHER_NAMES, Setting, build_config, error_at
from stowage.config.values import LISTS, MAPS

_SECTION = re.compile(r"\[([^\[\]]+)\]\s*(?:[#;].*)?")
_OPTION = re.compile(r"([^=:]+)[=:](.*)")
_ANY_SECTION = re.compile(r"^\[[\w .:-]+\][ \t]*([#;].*)?$", re.MULTILINE)

# Weakest first. Nova has moved the scheduler's options from each of the first three to the next.
_SECTIONS = ("default", "scheduler", "filter_scheduler", "stowage")
_PACKING = ("compute", "packing_host_numa_cells_allocation_strategy")

_NOVA_DEFAULTS = {
    "cpu_allocation_ratio": 4.0,
    "cpu_weight_multiplier": 1.0,
    "disk_weight_multiplier": 1.0,
    "io_ops_weight_multiplier": -1.0,
    "pci_weight_multiplier": 1.0,
    "build_failure_weight_multiplier": 1000000.0,
    "numa_default_nodes": 0,
}
# Nova honours these requests without any filter, so a recent nova.conf cannot list one.
_BUILT_INTO_NOVA = {"AvailabilityZoneFilter": "a zone", "RetryFilter": "ignore-hosts"}


@dataclass(slots=True)
class _Option:
    section: str
    name: str
    line: int
    parts: list[str]


def is_nova_conf(text: str) -> bool:
    """Whether it has a section or begins with `option =`. A stray `=` further down is a mistake in a YAML file."""
    first = next((line for line in map(str.strip, text.split("\n")) if line and line[0] not in "#;"), "")
    return bool(_ANY_SECTION.search(text) or re.match(r"[\w.-]+\s*=|\[DEFAULT", first))


def read_nova_conf(text: str, source: str) -> tuple[Config, list[str]]:
    """The configuration, and notes on where it will not behave as Nova did."""
    options = [option for option in _options(text, source) if _is_ours(option)]
    options.sort(key=lambda option: _SECTIONS.index(option.section) if option.section in _SECTIONS else 0)
    settings = {option.name: Setting(option.name, _value(option, source), option.line) for option in options}
    config = build_config(settings.values(), source)
    if "VGPUFilter" not in config.enabled_filters:
        # Upstream Nova counts vGPUs in Placement, whichever filters are enabled.
        config = replace(config, enabled_filters=(*config.enabled_filters, "VGPUFilter"))
    given = {name for name, setting in settings.items() if setting.value is not None}
    return config, list(_notes(config, given))


def _is_ours(option: _Option) -> bool:
    if option.section == "stowage" or (option.section, option.name) == _PACKING:
        return True
    return option.section in _SECTIONS and option.name in KNOWN_NAMES


def _options(text: str, source: str) -> list[_Option]:
    options: list[_Option] = []
    section = "default"
    open_option: _Option | None = None
    for number, raw in enumerate(text.split("\n"), start=1):
        line = raw.strip()
        if not line:
            open_option = None
        elif line[0] in "#;":
            continue
        elif raw[0] in " \t" and open_option:
            open_option.parts.append(line)
        elif header := _SECTION.fullmatch(line):
            section, open_option = header[1].strip().lower(), None
        elif line[0] != "[" and (pair := _OPTION.fullmatch(line)):
            open_option = _Option(section, pair[1].strip(), number, [pair[2].strip()])
            options.append(open_option)
        else:
            raise error_at(source, number, "expected '[section]', 'option = value' or a comment")
    return options


def _value(option: _Option, source: str) -> object:
    parts = [bare for part in option.parts if (bare := _bare(part))]
    swallowed = any(re.match(r"[\w.-]+\s*(=|: )", part) for part in option.parts[1:])
    if option.name in MAPS:
        try:
            return yaml.safe_load(" ".join(parts))
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
            raise error_at(source, option.line, f"{option.name}: expected a map, as {{key: value}}") from None
    if swallowed or (len(parts) > 1 and option.name not in LISTS):
        raise error_at(source, option.line, f"{option.name}: the indented line below continues this value; unindent it")
    if option.name in LISTS:
        return ",".join(parts)
    value = parts[0] if parts else None
    # Older releases wrote 0.0 for a ratio that is left to its initial_ form.
    unset = value in ("None", "<None>") or (option.name.endswith("_ratio") and value in ("0", "0.0"))
    return None if unset else value


def _bare(text: str) -> str:
    """Without a trailing comment or enclosing quotes."""
    if quoted := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1(?:\s+[#;].*)?""", text):
        return quoted[2]
    return re.split(r"(?:^|\s)[#;]", text, maxsplit=1)[0].strip()


def _notes(config: Config, given: set[str]) -> Iterator[str]:
    def unset(key: str) -> bool:
        return given.isdisjoint((key, *OTHER_NAMES.get(key, ())))

    differing = [
        f"{key} = {getattr(config, key)} (Nova: {default})"
        for key, default in _NOVA_DEFAULTS.items()
        if unset(key) and (key != "numa_default_nodes" or "NUMATopologyFilter" in config.enabled_filters)
    ]
    if unset("enabled_filters"):
        differing.insert(0, "enabled_filters = all of Stowage's default filters (Nova: five of them)")
    elif unset("max_instances_per_host") and any("NumInstances" in name for name in config.enabled_filters):
        differing.append("max_instances_per_host = no limit (Nova: 50)")
    if differing:
        yield f"options that the file leaves unset take Stowage's defaults: {', '.join(differing)}"
    for name, request in _BUILT_INTO_NOVA.items():
        if name not in config.filter_chain:
            yield f"enabled_filters lacks {name}, so a pod that asks for {request} stays Pending; add it to allow them"

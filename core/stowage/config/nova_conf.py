"""Reads a nova.conf by oslo.config's rules.

The file holds passwords. Options that Stowage does not use are dropped, and no message quotes a line.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import yaml

from stowage.config.model import Config, builtin_options
from stowage.config.option import Option
from stowage.config.settings import Setting, error_at, read_settings

_SECTION = re.compile(r"\[([^\[\]]+)\]\s*(?:[#;].*)?")
_OPTION = re.compile(r"([^=:]+)[=:](.*)")
_ANY_SECTION = re.compile(r"^\[[\w .:-]+\][ \t]*([#;].*)?$", re.MULTILINE)

# Weakest first. Nova has moved the scheduler's options from each of the first three to the next.
_SECTIONS = ("default", "scheduler", "filter_scheduler", "stowage")
_PACKING = ("compute", "packing_host_numa_cells_allocation_strategy")

# These options have no effect unless a filter with this in its name is enabled.
_NEEDS_FILTER = {"numa_default_nodes": "NUMATopology", "max_instances_per_host": "NumInstances"}
# Nova honours these requests without any filter, so a recent nova.conf cannot list one.
_BUILT_INTO_NOVA = {"AvailabilityZoneFilter": "a zone", "RetryFilter": "ignore-hosts"}


@dataclass(slots=True)
class _Entry:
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
    entries = [
        each for each in _entries(text, source) if each.section in _SECTIONS or (each.section, each.name) == _PACKING
    ]
    entries.sort(key=lambda entry: _SECTIONS.index(entry.section) if entry.section in _SECTIONS else 0)
    values = read_settings(
        Setting(each.name, source, each.line, partial(_value, each), each.section != "stowage") for each in entries
    )
    config = Config(**values)
    if "VGPUFilter" not in config.enabled_filters:
        # Upstream Nova counts vGPUs in Placement, whichever filters are enabled.
        config = config.replace(enabled_filters=(*config.enabled_filters, "VGPUFilter"))
    return config, list(_notes(config, values))


def _entries(text: str, source: str) -> list[_Entry]:
    entries: list[_Entry] = []
    section = "default"
    open_entry: _Entry | None = None
    for number, raw in enumerate(text.split("\n"), start=1):
        line = raw.strip()
        if not line:
            open_entry = None
        elif line[0] in "#;":
            continue
        elif raw[0] in " \t" and open_entry:
            open_entry.parts.append(line)
        elif header := _SECTION.fullmatch(line):
            section, open_entry = header[1].strip().lower(), None
        elif line[0] != "[" and (pair := _OPTION.fullmatch(line)):
            open_entry = _Entry(section, pair[1].strip(), number, [pair[2].strip()])
            entries.append(open_entry)
        else:
            raise error_at(source, number, "expected '[section]', 'option = value' or a comment")
    return entries


def _value(entry: _Entry, option: Option[Any]) -> object:
    shape = option.reader.schema.get("type")
    parts = [bare for part in entry.parts if (bare := _bare(part))]
    swallowed = any(re.match(r"[\w.-]+\s*(=|: )", part) for part in entry.parts[1:])
    if shape == "object":
        try:
            return yaml.safe_load(" ".join(parts))
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
            raise ValueError("expected a map, as {key: value}") from None
    if swallowed or (len(parts) > 1 and shape != "array"):
        raise ValueError("the indented line below continues this value; unindent it")
    if shape == "array":
        return ",".join(parts)
    value = parts[0] if parts else None
    # Older releases wrote 0.0 for a ratio that is left to its initial_ form.
    unset = value in ("None", "<None>") or (option.name.endswith("_allocation_ratio") and value in ("0", "0.0"))
    return None if unset else value


def _bare(text: str) -> str:
    """Without a trailing comment or enclosing quotes."""
    if quoted := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1(?:\s+[#;].*)?""", text):
        return quoted[2]
    return re.split(r"(?:^|\s)[#;]", text, maxsplit=1)[0].strip()


def _notes(config: Config, given: Container[str]) -> Iterator[str]:
    differing = [
        f"{key} = {'no limit' if option.default is None else option.default} (Nova: {option.nova_default})"
        for key, option in builtin_options().items()
        if option.nova_default is not None and key not in given
        if any(_NEEDS_FILTER.get(key, "") in name for name in config.enabled_filters)
    ]
    if "enabled_filters" not in given:
        differing.insert(0, "enabled_filters = all of Stowage's default filters (Nova: five of them)")
    if differing:
        yield f"options that the file leaves unset take Stowage's defaults: {', '.join(differing)}"
    for name, request in _BUILT_INTO_NOVA.items():
        if name not in config.filter_chain:
            yield f"enabled_filters lacks {name}, so a pod that asks for {request} stays Pending; add it to allow them"

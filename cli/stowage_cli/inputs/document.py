"""One parsed object, and where each of its fields stands in its file."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import yaml

from stowage.errors import StowageError
from stowage_cli.inputs.scalars import key_text, resolve

FieldPath = tuple[str | int, ...]
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Location(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class InputError(StowageError):
    """Input that cannot be read: where, why, and what to do about it."""

    def __init__(self, location: Location, cause: str, fix: str) -> None:
        super().__init__(f"{location}: {cause}. {fix}")
        self.location = location
        self.cause = cause
        self.fix = fix


def format_path(path: FieldPath) -> str:
    """As the API server writes it: spec.containers[0].resources.limits[nvidia.com/gpu]."""
    parts = (f".{part}" if isinstance(part, str) and _PLAIN_KEY.fullmatch(part) else f"[{part}]" for part in path)
    return "".join(parts).removeprefix(".")


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None where the way there is missing or has another shape."""
    for part in path:
        if isinstance(value, dict):
            value = value.get(part)
        elif isinstance(value, list) and isinstance(part, int) and part < len(value):
            value = value[part]
        else:
            return None
    return value


@dataclass
class _Outline:
    lines: dict[FieldPath, int] = field(default_factory=dict)
    spellings: dict[FieldPath, str] = field(default_factory=dict)
    repeated: list[FieldPath] = field(default_factory=list)


@dataclass
class Document:
    """A YAML document, a JSON value, or one item of a List. Field positions are worked out only when asked for."""

    body: Any
    location: Location
    events: Callable[[], Iterable[Any]] = field(default=tuple, repr=False)
    # Whether the parser saw a key set twice, which spares asking for `repeated_keys` where it did not.
    repeats: bool = False

    @property
    def kind(self) -> str:
        return self._text("kind")

    @property
    def api_version(self) -> str:
        return self._text("apiVersion")

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self._text("metadata", "name") or self._text("metadata", "generateName")

    @property
    def namespace(self) -> str:
        return self._text("metadata", "namespace")

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}".strip()

    @property
    def stored(self) -> bool:
        """Whether this came out of an API server, and so has its defaults already."""
        return bool(self._text("metadata", "uid") and self._text("metadata", "resourceVersion"))

    @property
    def repeated_keys(self) -> list[FieldPath]:
        return self._outline.repeated

    def locate(self, path: FieldPath) -> Location:
        """The line of a field, or of its nearest parent that is written out."""
        lines = self._outline.lines
        while path and path not in lines:
            path = path[:-1]
        return Location(self.location.file, lines[path]) if path else self.location

    def spelling(self, path: FieldPath) -> str | None:
        """An unquoted value as it was typed: `no` for False, `1.10` for 1.1."""
        return self._outline.spellings.get(path)

    def _text(self, *path: str) -> str:
        value = dig(self.body, *path)
        return value if isinstance(value, str) else ""

    @cached_property
    def _outline(self) -> _Outline:
        outline = _Outline()
        # For each open collection: its path, and the next index (a sequence) or the pending key (a mapping).
        stack: list[tuple[FieldPath, int | str | None]] = []
        offset = None
        for event in self.events():
            if isinstance(event, yaml.CollectionEndEvent):
                stack.pop()
            if not isinstance(event, yaml.NodeEvent):
                continue
            mark: Any = event.start_mark
            offset = (self.location.line or 1) - mark.line if offset is None else offset
            path: FieldPath = ()
            if stack:
                parent, step = stack[-1]
                if step is None:
                    key = getattr(event, "value", "")
                    key = key_text(resolve(key)) if _is_plain(event) else key
                    stack[-1] = (parent, key)
                    if (*parent, key) in outline.lines and key != "<<":
                        self._repeat(outline, (*parent, key))
                    outline.lines[*parent, key] = mark.line + offset
                    continue
                path = (*parent, step)
                stack[-1] = (parent, step + 1 if isinstance(step, int) else None)
                if isinstance(step, int):
                    outline.lines[path] = mark.line + offset
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append((path, 0 if isinstance(event, yaml.SequenceStartEvent) else None))
            elif isinstance(event, yaml.ScalarEvent) and _is_plain(event):
                outline.spellings[path] = event.value
        self.events = tuple  # They take far more memory than the outline.
        return outline

    @staticmethod
    def _repeat(outline: _Outline, path: FieldPath) -> None:
        # The keys under a repeated key repeat too, which is no second fault.
        if not outline.repeated or path[: len(outline.repeated[-1])] != outline.repeated[-1]:
            outline.repeated.append(path)


def _is_plain(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and event.implicit[0]

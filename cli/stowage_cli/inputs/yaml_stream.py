"""YAML to documents, built from libyaml's events.

PyYAML's loaders are slower, hold a whole List several times over and resolve values unlike kubectl.
This builder hands out each item of a List as it ends, so memory stays flat however long the dump.
"""

import base64
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import yaml
from yaml import AliasEvent, DocumentStartEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from stowage_cli.inputs import limits
from stowage_cli.inputs.document import Document, InputError, Location
from stowage_cli.inputs.lists import Item
from stowage_cli.inputs.scalars import key_text, resolve
from stowage_cli.inputs.text import PIECE

Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_NO_KEY: Any = object()
_MERGE: Any = object()
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_TAG = "tag:yaml.org,2002:"
_MEMO_SIZE = 100_000
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_TEMPLATE_FIX = "Render the template first, as with `helm template`, or quote the value."
_SOURCE_FIXES = {
    r"(?m)^\s*```": "Remove the ``` lines around it.",
    r"\{\{": _TEMPLATE_FIX,
    r"(?m)^\s*(//|/\*)": "Remove the comment: JSON has none, and YAML's start with #.",
    "\xa0": "Replace the no-break spaces here, which pasting from a web page leaves, with plain ones.",
    r"(?m)^ *\t": "Indent with spaces, not tabs.",
}
_FIXES = {
    "mapping values are not allowed": "Check this line's indentation, and quote any value that holds a colon.",
    "unexpected end of stream": "Close the quote.",
    "unknown escape": "Use single quotes around a value that holds a backslash.",
    "expected ':'": "Put a colon and a space after the key.",
    "expected ',' or": "Add the missing comma or bracket.",
    "expected comment or line break": "Quote a value that starts with > or |.",
    "cannot start any token": "Quote a value that starts with @, % or `.",
}


class YamlStream:
    def __init__(self, text: Iterator[str], file: str, first_line: int) -> None:
        self._text, self._file, self._first_line = text, file, first_line
        # The end of what libyaml has read, kept for messages, and the line on which that starts.
        self._recent, self._recent_line = "", first_line
        self._object_characters = 0
        # Each anchor's value, and how many values that holds.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._written = self._aliased = 0

    def read(self, _size: int) -> str:
        """The next piece for libyaml. An endless object is stopped before libyaml has buffered it all."""
        piece = next(self._text, "")
        self._object_characters += len(piece)
        if self._object_characters > limits.OBJECT_CHARACTERS:
            raise limits.object_too_large(self._in_recent(len(self._recent)))
        self._recent_line += self._recent[:-PIECE].count("\n")
        self._recent = self._recent[-PIECE:] + piece
        return piece

    def __iter__(self) -> Iterator[Document]:
        try:
            yield from self._build()
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.YAMLError:
            match = _UNPRINTABLE.search(self._recent)
            what = f"the control character U+{ord(match[0]):04X}" if match else "a control character"
            fix = "Remove it. Terminal colours and binary files are the usual sources."
            raise InputError(self._in_recent(match.start() if match else -1), f"YAML cannot hold {what}", fix) from None

    def _build(self) -> Iterator[Document]:
        # This loop runs for every word of the input, hence one flat function over local names.
        next_event = Parser(self).get_event
        memo: dict[str, Any] = {"<<": _MERGE}
        events: list[Any] = []  # of the object being built
        outer_events = events
        stack: list[tuple[Any, Any, Any, int]] = []
        top: Any = None  # the open collection
        items: Any = _NO_KEY  # the open sequence whose members are handed out, not kept
        key: Any = _NO_KEY
        aliased = 0  # values that this object's aliases stand for
        repeats = False
        most = limits.OBJECT_VALUES
        while (event := next_event()) is not None:
            kind = type(event)
            events.append(event)
            if kind is ScalarEvent:
                value = event.value
                if event.tag is not None:
                    value = self._tagged(event)
                elif event.implicit[0]:
                    # Besides the time, this saves memory: equal words become one string.
                    try:
                        value = memo[value]
                    except KeyError:
                        if len(memo) > _MEMO_SIZE:
                            memo = {"<<": _MERGE}
                        memo[event.value] = value = resolve(value)
                if event.anchor is not None:
                    self._anchors[event.anchor] = (value, 1 + len(event.value) // 64)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if len(stack) >= limits.DEPTH:
                    raise limits.too_deep(self._at(event))
                stack.append((top, key, event, len(events) + aliased))
                top = {} if kind is MappingStartEvent else []
                if kind is SequenceStartEvent and (len(stack) == 1 or (len(stack) == 2 and key == "items")):
                    items, events = top, []
                key = _NO_KEY
                continue
            elif kind in _ENDS:
                value = top
                if value is items:
                    items, events = _NO_KEY, outer_events
                    events.append(event)
                top, key, event, before = stack.pop()
                if event.anchor is not None:
                    self._anchors[event.anchor] = (value, max(1, len(events) + aliased - before))
            elif kind is AliasEvent:
                value, size = self._alias(event, len(stack), len(events), aliased)
                aliased += size
            else:
                outer_events = events = []
                if kind is DocumentStartEvent:
                    self._anchors.clear()
                continue

            if value is _MERGE and (key is not _NO_KEY or type(top) is not dict):
                value = "<<"
            if type(top) is dict:
                if key is _NO_KEY:
                    key = value if type(value) is str or value is _MERGE else self._key(value, event)
                    continue
                if key is _MERGE:
                    self._merge(top, value, event)
                else:
                    repeats = repeats or key in top
                    top[key] = value
                key = _NO_KEY
            elif top is None or top is items:
                found = (value, self._at(event), events.copy, repeats)
                yield Document(*found) if top is None else Item(*found, envelope=stack[-1][0])
                self._written += len(events)
                self._object_characters = aliased = 0
                events, repeats = [], False
            else:
                top.append(value)
            if len(events) > most:
                raise limits.object_too_large(self._at(events[0]))

    def _at(self, event: Any) -> Location:
        return Location(self._file, event.start_mark.line + self._first_line)

    def _in_recent(self, index: int) -> Location:
        return Location(self._file, self._recent_line + self._recent.count("\n", 0, index))

    def _alias(self, event: Any, depth: int, written: int, aliased: int) -> tuple[Any, int]:
        if event.anchor not in self._anchors:
            cause = f"the alias *{event.anchor} has no finished anchor before it in its document"
            raise InputError(self._at(event), cause, f"Define &{event.anchor} first, or quote the value.")
        value, size = self._anchors[event.anchor]
        self._aliased += size
        allowed = limits.OBJECT_VALUES + limits.ALIAS_RATIO * (self._written + written)
        if aliased + size > limits.OBJECT_VALUES or self._aliased > allowed:
            limit = f"{limits.OBJECT_VALUES:,} values in one object, or {limits.ALIAS_RATIO} times the file"
            raise InputError(self._at(event), f"aliases expand past the limit of {limit}", "Use fewer aliases.")
        if limits.deeper_than(value, limits.DEPTH - depth):
            raise limits.too_deep(self._at(event))
        return value, size

    def _tagged(self, event: Any) -> Any:
        tag = event.tag.removeprefix(_TAG)
        if tag == "binary":
            try:
                return base64.b64decode(event.value).decode(errors="replace")
            except ValueError:
                raise InputError(self._at(event), "a !!binary value is not base64", "Remove the tag.") from None
        return resolve(event.value) if tag in ("int", "float", "bool", "null") else event.value

    def _key(self, key: Any, event: Any) -> str:
        if isinstance(key, dict | list):
            raise InputError(self._at(event), "a key is a list or a mapping, as {{ a template }} is", _TEMPLATE_FIX)
        return key_text(key)

    def _merge(self, into: dict[str, Any], value: Any, event: Any) -> None:
        # As in kubectl, and unlike YAML 1.1, a merge overrides the keys written above it.
        for mapping in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise InputError(self._at(event), "<< merges only mappings", "Point it at a mapping's anchor.")
            into.update(mapping)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> InputError:
        problem = error.problem or "cannot be parsed"
        # An unclosed quote or a key without its colon is noticed later than it was written.
        begun_earlier = "end of stream" in problem or "expected ':'" in problem or "document indicator" in problem
        mark = (error.context_mark if begun_earlier else None) or error.problem_mark
        line = mark.line + self._first_line if mark else self._first_line
        if "nesting depth" in problem:  # libyaml looks ahead, and recent releases have a limit of their own.
            return limits.too_deep(Location(self._file, line))
        # The parser may get a line or two past the fault before it notices.
        end = max(0, line + 1 - self._recent_line)
        nearby = "\n".join(self._recent.split("\n")[:end][-3:])
        by_source = (fix for pattern, fix in _SOURCE_FIXES.items() if re.search(pattern, nearby))
        by_problem = (fix for text, fix in _FIXES.items() if text in problem)
        fix = next(chain(by_source, by_problem), "Check the indentation and quotes here.")
        return InputError(Location(self._file, line), f"not valid YAML: {problem}", fix)

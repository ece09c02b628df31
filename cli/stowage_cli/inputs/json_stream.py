"""JSON to documents: one value, several in a row as `jq` writes them, or a List read an item at a time."""

import json
import re
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import yaml

from stowage_cli.inputs import limits
from stowage_cli.inputs.document import Document, InputError, Location
from stowage_cli.inputs.lists import Item
from stowage_cli.inputs.scalars import resolve
from stowage_cli.inputs.text import Text, object_too_large, too_deep
from stowage_cli.inputs.yaml_stream import Parser, YamlStream

_SPACE = re.compile(r"[ \t\n]*")
_JSON_START = re.compile(r'[\[{\s]+"')
_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = json.JSONDecoder(parse_float=resolve).raw_decode
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_MARGIN = 2**20


class JsonStream:
    """Reads JSON for as long as the text is JSON, and like kubectl reads the rest as YAML."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        self._ended = False
        self._counted = 0
        self._line = 1
        # Where the current top-level value began, until part of it is handed out.
        self._start: int | None = 0

    def __iter__(self) -> Iterator[Document]:
        while True:
            self._start = None
            line, self._start = self._location().line or 1, self._at
            first = self._peek()
            if first == "":
                return
            failure = None
            if first in "[{":
                try:
                    yield from self._object() if first == "{" else self._sequence()
                    continue
                except json.JSONDecodeError as error:
                    failure = self._syntax_error(error)
                    if self._start is None:
                        raise failure from None
            assert self._start is not None
            looks_like_json = _JSON_START.match(self._buffer, self._start)
            self._text.unread(self._buffer[self._start :])
            self._buffer = ""
            yaml_documents = iter(YamlStream(self._text, line))
            try:
                head = next(yaml_documents, None)
            except InputError as error:
                raise (failure if failure and looks_like_json else error) from None
            yield from [head] if head else []
            yield from yaml_documents
            return

    def _sequence(self) -> Iterator[Document]:
        location = self._location()
        yield from self._items(None)
        yield Document([], location)

    def _object(self) -> Iterator[Document]:
        location = self._location()
        body: dict[str, Any] = {}
        begin = self._at - (self._start or 0)
        for _ in self._members("}"):
            if self._peek() != '"':
                raise json.JSONDecodeError("Expecting a name in double quotes", self._buffer, self._at)
            key = self._value()
            self._expect(":")
            if key == "items" and self._peek() == "[":
                body[key] = []
                yield from self._items(body)
            else:
                body[key] = self._value()
        source = "" if self._start is None else self._buffer[self._start + begin : self._at]
        yield self._checked(Document(body, location, partial(_events, source)), source)

    def _items(self, envelope: Any) -> Iterator[Document]:
        for _ in self._members("]"):
            self._peek()
            location = self._location()
            body = self._value()
            source = self._buffer[self._counted : self._at]
            self._start = None
            yield self._checked(Item(body, location, partial(_events, source), envelope=envelope), source)

    def _members(self, closer: str) -> Iterator[None]:
        self._at += 1
        if self._peek() != closer:
            yield
            while self._peek() == ",":
                self._at += 1
                yield
        self._expect(closer)

    def _expect(self, character: str) -> None:
        if self._peek() != character:
            wanted = "':'" if character == ":" else f"',' or '{character}'"
            raise json.JSONDecodeError(f"Expecting {wanted}", self._buffer, self._at)
        self._at += 1

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, self._at = _decode(self._buffer, self._at)
                return value
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if self._ended or not cut_short:
                    raise
                self._fill(2 * (len(self._buffer) - self._at))
            except RecursionError:
                raise too_deep(self._location()) from None
            except ValueError:
                raise InputError(self._location(), "a number has thousands of digits", "Quote it.") from None

    def _peek(self) -> str:
        while True:
            if len(self._buffer) - self._at < 1024 and not self._ended:
                self._fill(_MARGIN)
            match = _SPACE.match(self._buffer, self._at)
            self._at = match.end() if match else self._at
            if len(self._buffer) - self._at >= 1024 or self._ended:
                return self._buffer[self._at : self._at + 1]

    def _fill(self, ahead: int) -> None:
        """Forget what has been handed out, and read until `ahead` characters are waiting."""
        location = self._location()
        keep = self._at if self._start is None else self._start
        if len(self._buffer) - keep > limits.OBJECT_CHARACTERS:
            raise object_too_large(location)
        pieces, waiting = [self._buffer[keep:]], len(self._buffer) - self._at
        while waiting < min(ahead, limits.OBJECT_CHARACTERS + 1) and not self._ended:
            pieces.append(self._text.read())
            waiting += len(pieces[-1])
            self._ended = not pieces[-1]
        self._buffer = "".join(pieces)
        self._counted = self._at = self._at - keep
        self._start = None if self._start is None else 0

    def _location(self) -> Location:
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return Location(self._text.file, self._line)

    def _checked(self, document: Document, source: str) -> Document:
        if len(source) > limits.OBJECT_CHARACTERS:
            raise object_too_large(document.location)
        # Brackets within strings count here too, so this only says whether to look closer.
        steps = array("b", source.encode().translate(_STEPS, _NOT_BRACKETS))
        if max(accumulate(steps), default=0) > limits.DEPTH and _deeper_than(document.body, limits.DEPTH):
            raise too_deep(document.location)
        if "\\ud" in source or "\\uD" in source:
            # Half a surrogate pair is legal in JSON and cannot be printed. Go replaces it too.
            document.body = json.loads(_SURROGATE.sub("\ufffd", json.dumps(document.body, ensure_ascii=False)))
        return document

    def _syntax_error(self, error: json.JSONDecodeError) -> InputError:
        location = Location(self._text.file, self._line + self._buffer.count("\n", self._counted, error.pos))
        if not self._buffer[error.pos :].strip():
            return InputError(location, "not valid JSON: it ends too soon", "Save or export the whole file again.")
        if self._buffer[max(0, error.pos - 200) : error.pos].rstrip().endswith(",") and self._buffer[error.pos] in "]}":
            return InputError(location, "not valid JSON: a comma follows the last member", "Remove that comma.")
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        cause = f"not valid JSON: {problem[0].lower()}{problem[1:]}"
        return InputError(location, cause, "Check the commas, quotes and brackets here and on the line above.")


def _deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(member, depth - 1) for member in members)


def _events(source: str) -> Iterator[Any]:
    """JSON is YAML but for tabs and surrogate pairs, so libyaml can tell on which line each field stands."""
    parser = Parser(re.sub(r"\\u[dD]", r"\\u0", source.replace("\t", " ")))
    try:
        yield from iter(parser.get_event, None)
    except yaml.YAMLError:
        return  # The fields after this point are reported at their parent's line.

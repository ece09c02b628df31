"""Bytes to text, a piece at a time, whichever editor or shell saved them."""

from typing import IO

from stowage.text import text_decoder
from stowage_cli.inputs import limits
from stowage_cli.inputs.document import InputError, Location

_PIECE = 2**16
_BINARY = {b"\x1f\x8b": "a gzip archive", b"PK\x03\x04": "a zip archive"}


def too_large(file: str) -> InputError:
    return InputError(Location(file), f"larger than the limit of {limits.FILE_BYTES >> 30} GiB", "Split it up.")


def object_too_large(location: Location) -> InputError:
    limit = f"{limits.OBJECT_CHARACTERS >> 20} MiB or {limits.OBJECT_VALUES:,} values"
    return InputError(location, f"one object exceeds the limit of {limit}", "Separate objects with a --- line.")


def too_deep(location: Location) -> InputError:
    return InputError(location, f"nested deeper than the limit of {limits.DEPTH} levels", "Flatten it.")


class Text:
    """A stream of text whose lines end in a line feed alone, with no byte order marks."""

    def __init__(self, stream: IO[bytes], file: str, head: bytes = b"") -> None:
        """`head` is what the caller has already taken from the stream."""
        self.file = file
        self._stream = stream
        self._head = head or stream.read(4)
        for magic, what in _BINARY.items():
            if self._head.startswith(magic):
                raise InputError(Location(file), f"this is {what}, not YAML or JSON", "Unpack it first.")
        self._decoder = text_decoder(self._head)
        self._bytes = 0
        self._line = 1
        self._returned = ""

    def read(self) -> str:
        """The next piece; empty only at the end."""
        if self._returned:
            text, self._returned = self._returned, ""
            return text
        while True:
            data, self._head = self._head[:_PIECE] or self._stream.read(_PIECE), self._head[_PIECE:]
            self._bytes += len(data)
            if self._bytes > limits.FILE_BYTES:
                raise too_large(self.file)
            # `cat` leaves the mark of each file it joins.
            text = self._decode(data).replace("\ufeff", "")
            self._line += text.count("\n")
            if text or not data:
                return text

    def unread(self, text: str) -> None:
        self._returned = text + self._returned

    def _decode(self, data: bytes) -> str:
        try:
            return self._decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line = self._line + error.object[: error.start].count(b"\n")
            cause = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
            raise InputError(Location(self.file, line), cause, "Save the file as UTF-8.") from None

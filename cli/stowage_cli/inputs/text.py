"""A stream of bytes to text, a piece at a time."""

from collections.abc import Iterator
from io import BytesIO
from typing import IO

from stowage.text import text_decoder
from stowage_cli.inputs import limits
from stowage_cli.inputs.document import InputError, Location

PIECE = 2**16
_ARCHIVES = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip"}


def read_text(stream: IO[bytes], file: str, head: bytes) -> Iterator[str]:
    """The text in pieces, none of them empty. `head` is what the caller has already taken from the stream."""
    for magic, what in _ARCHIVES.items():
        if head.startswith(magic):
            raise InputError(Location(file), f"this is a {what} archive, not YAML or JSON", "Unpack it first.")
    decoder, taken = text_decoder(head), BytesIO(head)
    data, size, line = head, 0, 1
    while data:
        data = taken.read(PIECE) or stream.read(PIECE)
        if (size := size + len(data)) > limits.FILE_BYTES:
            raise limits.file_too_large(file)
        try:
            # `cat` leaves the byte order mark of each file that it joins.
            text = decoder.decode(data, final=not data).replace("\ufeff", "")
        except UnicodeDecodeError as error:
            line += error.object[: error.start].count(b"\n")
            cause = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
            raise InputError(Location(file, line), cause, "Save the file as UTF-8.") from None
        line += text.count("\n")
        if text:
            yield text

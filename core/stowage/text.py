"""Bytes to text, for every file that Stowage reads."""

import codecs
import io
import json


def text_decoder(head: bytes, errors: str = "strict") -> io.IncrementalNewlineDecoder:
    """A decoder for the UTF-8, UTF-16 or UTF-32 file that starts with `head`. It ends each line in a line feed."""
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(json.detect_encoding(head))(errors), True)


def to_text(data: bytes) -> str:
    """The text of a whole file. Bad bytes are replaced: a nova.conf may have a comment in any encoding."""
    return text_decoder(data, "replace").decode(data, final=True)

"""Which files the paths on a command line stand for."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from stowage_cli.inputs import limits
from stowage_cli.inputs.document import InputError, Location

_WANTED = re.compile(r".*\.(yaml|yml|json)|.*nova.*\.conf", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Source:
    """A file to read. `path` is None for standard input; `named` is False for a file found in a folder."""

    path: Path | None
    named: bool = True

    @property
    def name(self) -> str:
        return "<stdin>" if self.path is None else str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            if self.path is None:
                yield sys.stdin.buffer
                return
            with self.path.open("rb") as stream:
                if os.fstat(stream.fileno()).st_size > limits.FILE_BYTES:
                    raise limits.file_too_large(self.name)
                yield stream
        except OSError as error:
            raise _unreadable(self.name, error) from None


def find_sources(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """The files that `paths` stand for, in order, each once. `-` is standard input."""
    sources: dict[str, Source] = {}
    for given in paths:
        for source in _sources(os.fspath(given)):
            sources.setdefault(os.path.realpath(source.path) if source.path else "-", source)
    return list(sources.values())


def _sources(given: str) -> list[Source]:
    if given == "-":
        return [Source(None)]
    if given.startswith(("http://", "https://")):
        raise InputError(Location(given), "Stowage reads no URLs", "Download it, or pipe it to `-f -`.")
    try:
        os.stat(given)
        if not os.path.isdir(given):
            return [Source(Path(given))]
        found = [Source(path, named=False) for path in _walk(Path(given))]
    except OSError as error:
        raise _unreadable(error.filename or given, error) from None
    if not found:
        raise InputError(Location(given), "the folder holds no .yaml, .yml or .json file", "Check the path.")
    return found


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.is_dir():
            if not path.is_symlink():
                yield from _walk(path)
        elif _WANTED.fullmatch(path.name) and (path.is_file() or not path.exists()):
            yield path


def _unreadable(file: str, error: OSError) -> InputError:
    return InputError(
        Location(file), f"cannot be read: {error.strerror or error}", "Check the path and its permissions."
    )

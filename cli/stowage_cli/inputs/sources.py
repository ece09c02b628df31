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
# Plainly meant as input, though kubectl would not read it either: web.yaml.txt, dump.json.gz, web.yaml.j2.
_MISNAMED = re.compile(r".*\.((ya?ml|json)\.(?!bak|old|orig|swp|sha|sig)\w+|jsonl|ndjson)", re.IGNORECASE | re.DOTALL)
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


@dataclass(frozen=True)
class Source:
    """A file to read. `path` is None for standard input; `named` is False for a file found in a folder."""

    path: Path | None
    named: bool = True

    @property
    def wanted(self) -> bool:
        """Whether it is to be read. A folder's other files are only looked at, in case one was meant as input."""
        return self.named or (
            self.path is not None and _WANTED.fullmatch(self.path.name) is not None and not self.path.is_dir()
        )

    @property
    def misnamed(self) -> bool:
        return _MISNAMED.fullmatch(self.name) is not None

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


def find_sources(
    paths: Iterable[str | os.PathLike[str]], unwanted: bool = False, besides: Iterable[Path] = ()
) -> list[Source]:
    """The files that `paths` stand for, in order, each once. `-` is standard input.

    With `unwanted`, the folders' other files and their links to folders are among them, but for those that
    are read `besides`.
    """
    sources: dict[str, Source] = {}
    texts = [os.fspath(each) for each in paths]
    configs = set(map(os.path.realpath, map(str, besides)))
    named = configs.union(map(os.path.realpath, texts))
    for given in texts:
        for source in _sources(given):
            if source.path and source.path.name in _KUSTOMIZATIONS:
                raise kustomization(Location(source.name), source.path.parent)
            real = os.path.realpath(source.path) if source.path else "-"
            if source.wanted:
                sources.setdefault(real, source)
            elif unwanted and real not in named and os.path.dirname(real) not in configs:
                sources.setdefault(f"unwanted {real}", source)
    return list(sources.values())


def kustomization(location: Location, folder: object = "FOLDER") -> InputError:
    cause = "this is a kustomization, and its patches and generators would be missed"
    return InputError(location, cause, f"Pipe in `kubectl kustomize {folder}` with `-f -`, once for each overlay.")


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
    if not any(each.wanted or each.name.endswith(_KUSTOMIZATIONS) for each in found):
        raise InputError(Location(given), "the folder holds no .yaml, .yml or .json file", "Check the path.")
    return found


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file() or path.is_dir() or not path.exists():
            yield path


def _unreadable(file: str, error: OSError) -> InputError:
    return InputError(
        Location(file), f"cannot be read: {error.strerror or error}", "Check the path and its permissions."
    )

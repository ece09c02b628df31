"""Numbers and CPU sets, as extra specs write them."""

import re
from collections.abc import Mapping

from stowage.inventory.request import RequestError
from stowage.text import shown

Specs = Mapping[str, str]

_MOST_CPUS = 8192


class SpecError(RequestError):
    """An extra spec or image property that no host could satisfy as it is written."""

    def __init__(self, key: str, problem: str, noun: str = "") -> None:
        super().__init__(f"{noun}{shown(key)} is malformed: {problem}", key)


def whole_number(key: str, text: str, *, least: int = 0, most: int = 65535) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text.strip()) or not least <= int(text) <= most:
        raise SpecError(key, f"expected a whole number from {least} to {most}, not {shown(text)!r}")
    return int(text)


def choice(key: str, text: str | None, *allowed: str) -> str | None:
    if text and text not in allowed:
        raise SpecError(key, f"expected {' or '.join(allowed)}, not {shown(text)!r}")
    return text or None


def cpu_set(key: str, text: str) -> frozenset[int]:
    """A list such as `0-3,^2,6`."""
    # As in Nova, where it is the limit of every extra spec.
    if len(text) > 255:
        raise SpecError(key, "it is longer than 255 characters; use ranges such as 0-63")
    included: set[int] = set()
    excluded: set[int] = set()
    for rule in filter(None, text.replace(" ", "").split(",")):
        match = re.fullmatch(r"(\^?)([0-9]{1,4})(?:-([0-9]{1,4}))?", rule)
        if match is None or not int(match[2]) <= int(match[3] or match[2]) < _MOST_CPUS:
            raise SpecError(key, f"expected CPU numbers such as 0-3,^2,6, not {shown(text)!r}")
        (excluded if match[1] else included).update(range(int(match[2]), int(match[3] or match[2]) + 1))
    return frozenset(included - excluded)

"""The part of CEL that nearly every device selector is written in: equalities, joined by `&&`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from stowage.api.devices import Device

_TEXT = r"""(?:"[^"\\]*"|'[^'\\]*')"""
_COMPARISON = re.compile(
    rf"""device\s*\.\s*(?:driver|attributes\s*\[\s*(?P<domain>{_TEXT})\s*\]\s*
    (?:\.\s*(?P<field>[A-Za-z_]\w*)|\[\s*(?P<key>{_TEXT})\s*\]))
    (?:\s*(?P<operator>[=!]=)\s*(?P<value>{_TEXT}|-?[0-9]{{1,18}}|true|false))?""",
    re.VERBOSE,
)
_TOKEN = re.compile(rf"{_TEXT}|&&|\|\||//|\S")
# With one of these at the top, a false term need not make the whole false, or the terms cannot be told apart.
_LOOSER = ("||", "?")
_UNREADABLE = ("//", '"', "'", "\\")


class Comparison(NamedTuple):
    # Both are empty for the driver's name.
    domain: str
    name: str
    equal: bool
    value: str | int

    def holds(self, driver: str, device: Device) -> bool | None:
        found: str | int | None = driver
        if self.name:
            attribute = device.attributes.get(f"{self.domain}/{self.name}")
            attribute = attribute or (device.attributes.get(self.name) if self.domain == driver else None)
            found = attribute.value if attribute else None
        # A missing attribute is an error in CEL, which stops the allocation.
        return (found == self.value) == self.equal if type(found) is type(self.value) else None


# A device must pass them all. None stands for a term that is not evaluated.
Terms = tuple[Comparison | None, ...]


def selects(terms: Iterable[Comparison | None], driver: str, device: Device) -> bool | None:
    """Whether the device passes, or None if that depends on something that is not evaluated."""
    outcomes = {term.holds(driver, device) if term else None for term in terms}
    return False if False in outcomes else None if None in outcomes else True


@lru_cache(maxsize=256)
def parse(expression: str) -> Terms:
    depth, start, terms = 0, 0, []
    if '"""' in expression or "'''" in expression:
        return (None,)
    for token in _TOKEN.finditer(expression):
        text = token[0]
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if text in _UNREADABLE or (text in _LOOSER and not depth):
            return (None,)
        if text == "&&" and not depth:
            terms.append(expression[start : token.start()].strip())
            start = token.end()
    return tuple(_comparison(term) for term in (*terms, expression[start:].strip()) if term != "true")


def _comparison(term: str) -> Comparison | None:
    match = _COMPARISON.fullmatch(term[1:-1].strip() if term[:1] + term[-1:] == "()" else term)
    if match is None or (match["key"] and len(match["key"]) == 2):
        return None
    text = match["value"] or "true"
    value = text[1:-1] if text[0] in "\"'" else text == "true" if text in ("true", "false") else int(text)
    name = match["field"] or (match["key"] or "")[1:-1]
    return Comparison((match["domain"] or "")[1:-1], name, match["operator"] != "!=", value)

"""What both file formats come down to: keys with a value and a line, which are then checked alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from stowage.config.model import options_for
from stowage.config.option import ConfigError, Option
from stowage.config.readers import nearest
from stowage.config.rules import FILTERS, PLUGIN_WEIGHT_MULTIPLIERS, WEIGHERS
from stowage.logs import printable


@dataclass(frozen=True, slots=True)
class Setting:
    """One key in a file."""

    name: str
    source: str
    line: int
    # A nova.conf's text is a list, a map or a scalar according to the option. None leaves the default.
    value: Callable[[Option[Any]], object]
    # Whether it may belong to Nova, so that an unknown name is no mistake.
    shared: bool = False

    def error(self, problem: str) -> ConfigError:
        return error_at(self.source, self.line, problem)


def error_at(source: str, line: int, problem: str) -> ConfigError:
    return ConfigError(printable(f"{source}:{line}: {problem}"))


def read_settings(settings: Iterable[Setting]) -> dict[str, Any]:
    """The value of each option that is set. Of two settings with one name the later wins."""
    by_name = {setting.name: setting for setting in settings}
    # The lists of rules come first, since their plug-ins bring options.
    options = options_for(_values((FILTERS.option, WEIGHERS.option), by_name))
    known = {name for option in options.values() for name in option.names}
    for name, setting in by_name.items():
        if name not in known and not setting.shared:
            raise setting.error(f"unknown key {name!r}; did you mean {nearest(name, options)}?")

    values = _values(options.values(), by_name)
    key = PLUGIN_WEIGHT_MULTIPLIERS.name
    for name in values.get(key, ()):
        if name in WEIGHERS.builtin or name not in values.get(WEIGHERS.key, ()):
            raise by_name[key].error(f"{key}: {name!r} is not a plug-in that {WEIGHERS.key} lists")
    return values


def _values(options: Iterable[Option[Any]], by_name: dict[str, Setting]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for option in options:
        for setting in filter(None, map(by_name.get, option.names)):
            try:
                if (value := setting.value(option)) is not None:
                    values.setdefault(option.name, option.reader.read(value))
            except ValueError as error:
                raise setting.error(f"{setting.name}: {error}") from None
    return values

"""Loads users' own filters and weighers, which their packages offer as entry points."""

from importlib.metadata import entry_points
from typing import Any, TypeVar

from stowage.config import Config, ConfigError
from stowage.logs import printable

T = TypeVar("T")


def load_plugin(group: str, name: str, base: type[T], config: Config) -> T:
    """An instance of the entry point's class. A plug-in that cannot start stops Stowage from starting."""
    points = entry_points(group=group, name=name)
    sources = sorted({point.value for point in points})
    if len(sources) != 1:
        found = " and ".join(sources) or "none"
        raise ConfigError(printable(f"plug-in {name}: expected one entry point in {group}, and found {found}"))
    try:
        loaded: Any = points[name].load()
        if not (isinstance(loaded, type) and issubclass(loaded, base) and loaded.__name__ == name):
            raise TypeError(f"expected a subclass of {base.__name__} named {name}")
        plugin: Any = loaded
        instance: T = plugin(config)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise ConfigError(printable(f"plug-in {name} ({sources[0]}) cannot be loaded: {problem}")) from None
    return instance

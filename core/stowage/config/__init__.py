"""Stowage's configuration: one flat YAML file with Nova's option names, or a nova.conf as it is."""

from stowage.config.load import config_notes, load_config, parse_config
from stowage.config.model import Config, builtin_options
from stowage.config.option import ConfigError, Option
from stowage.config.readers import PciAlias

__all__ = ["KEYS", "Config", "ConfigError", "Option", "PciAlias", "config_notes", "load_config", "parse_config"]

# The built-in options' names. They are found on first use, since the modules that declare them import this one.
KEYS: tuple[str, ...]


def __getattr__(name: str) -> tuple[str, ...]:
    if name != "KEYS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return tuple(builtin_options())

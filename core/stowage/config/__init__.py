"""Stowage's configuration: one flat YAML file with Nova's option names, or a nova.conf as it is."""

from stowage.config.load import config_notes, load_config, parse_config
from stowage.config.model import KEYS, Config, ConfigError, PciAlias

__all__ = ["KEYS", "Config", "ConfigError", "PciAlias", "config_notes", "load_config", "parse_config"]

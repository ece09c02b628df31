"""From a file or its text to a Config. The format is told from the content, whatever the file is called."""

import logging
from pathlib import Path

from stowage.config.model import Config
from stowage.config.nova_conf import is_nova_conf, read_nova_conf
from stowage.config.option import ConfigError
from stowage.config.settings import read_settings
from stowage.config.yaml_file import yaml_settings
from stowage.logs import printable
from stowage.text import to_text

log = logging.getLogger("stowage.config")


def load_config(path: Path | str | None) -> Config:
    """The configuration in that file, or the defaults for None. Raises ConfigError."""
    if path is None:
        return Config()
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise ConfigError(printable(f"{path}: cannot read the configuration: {error.strerror}")) from None
    return parse_config(to_text(data), str(path))


def parse_config(text: str, source_name: str = "configuration") -> Config:
    """As `load_config`, with `source_name` standing for the file in messages."""
    config, notes = _parse(text, source_name)
    for note in notes:
        log.info("%s: %s", source_name, note)
    return config


def config_notes(text: str, source_name: str = "configuration") -> list[str]:
    """Where a nova.conf will behave otherwise than it did in Nova. There are none for YAML."""
    return _parse(text, source_name)[1]


def _parse(text: str, source: str) -> tuple[Config, list[str]]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if is_nova_conf(text):
        return read_nova_conf(text, source)
    return Config(**read_settings(yaml_settings(text, source))), []

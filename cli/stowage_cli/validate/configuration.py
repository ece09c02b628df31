"""Stowage's configuration, checked by the loader that the extender uses."""

import re

from stowage.config import Config, ConfigError, config_notes, parse_config
from stowage.config.rules import FILTERS, WEIGHERS
from stowage_cli.inputs.problems import Problem
from stowage_cli.inputs.reader import ConfigText
from stowage_cli.validate.findings import Finding

_SOURCE = "configuration"
_PLACE = re.compile(rf"{_SOURCE}(?::([0-9]+))?: ")


def check_configuration(found: ConfigText) -> tuple[Config | None, list[Finding]]:
    file, offset = found.location

    def place(message: str) -> tuple[int, str]:
        match = _PLACE.match(message)
        return (offset or 0) + int((match and match[1]) or 1), message[match.end() if match else 0 :]

    try:
        config = parse_config(found.text, _SOURCE)
        FILTERS.build(config.filter_chain, config)
        WEIGHERS.build(config[WEIGHERS.option], config)
    except ConfigError as error:
        findings = []
        for line, message in map(place, str(error).split("\n")):
            cause, _, advice = message.partition("; ")
            advice = re.sub(r"^did you mean (.*)\?$", r"write \1", advice) or "correct it: Stowage would not start"
            findings.append(Finding(file, line, "error", "invalid-config", cause, f"{advice[0].upper()}{advice[1:]}."))
        return None, findings
    fix = "Nothing, if that is what you want; docs/configuration.md has the details."
    notes = map(place, config_notes(found.text, _SOURCE))
    return config, [Finding(file, line, "note", "config-note", message, fix) for line, message in notes]


def on_option(found: ConfigText, name: str, problem: Problem) -> Finding:
    """A finding at the line that sets the option."""
    written = re.search(rf"^[^#;\n]*\b{name}\b", found.text, re.MULTILINE)
    line = (found.location.line or 0) + 1 + found.text.count("\n", 0, written.start() if written else 0)
    return Finding(found.location.file, line, problem.severity, problem.code, problem.message, problem.fix, field=name)

"""A report as text, one finding to a FILE:LINE that editors can follow, or as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict

import click

from stowage.logs import printable
from stowage.text import counted
from stowage_cli.validate.findings import Report

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


def as_text(report: Report) -> Iterator[str]:
    for finding in report.findings:
        severity = click.style(finding.severity, fg=_COLOURS[finding.severity], bold=True)
        subject = ": ".join(filter(None, (finding.object, finding.field, finding.message)))
        yield f"{printable(finding.file)}:{finding.line}: {severity}: {printable(subject)}"
        yield f"    fix: {printable(finding.fix)}"
    checked = [counted(report.objects, "object")] if report.objects or not report.configurations else []
    checked += [counted(report.configurations, "configuration")] if report.configurations else []
    found = [counted(count, each) for each in ("error", "warning", "note") if (count := report.count(each))]
    skipped = f" Skipped {counted(report.skipped, 'object')} of other kinds." if report.skipped else ""
    verdict = ", ".join(found) or "no problems"
    yield f"Checked {' and '.join(checked)} in {counted(report.files, 'file')}: {verdict}.{skipped}"


def as_json(report: Report, valid: bool) -> str:
    return json.dumps({"valid": valid, **asdict(report)}, indent=2)

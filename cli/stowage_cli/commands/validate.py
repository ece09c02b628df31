"""`stowage validate`."""

import sys
from pathlib import Path

import click

from stowage_cli.inputs.options import FilesCommand, files_option
from stowage_cli.options import config_option, output_option
from stowage_cli.validate import validate
from stowage_cli.validate.render import as_json, as_text


@click.command("validate", cls=FilesCommand)
@files_option(required=False)
@config_option
@click.option("-n", "--namespace", default="default", show_default=True, help="For objects that name none.")
@click.option(
    "--scheduler-name",
    "schedulers",
    multiple=True,
    default=["stowage"],
    show_default=True,
    metavar="NAME",
    help="A scheduler that Stowage is attached to. May be repeated.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@output_option
def command(
    files: tuple[str, ...],
    config_files: tuple[Path, ...],
    namespace: str,
    schedulers: tuple[str, ...],
    strict: bool,
    output: str,
) -> None:
    """Check manifests and configuration without a cluster.

    Finds what the API server would refuse, and what it would accept though it cannot do what was meant. Each finding
    has its file, line and fix. Exit status 1 means that there is an error.
    """
    if not files and not config_files:
        raise click.UsageError("Name what to check, with -f or --config.")
    report = validate(files, config_files=config_files, namespace=namespace, schedulers=schedulers)
    valid = not report.count("error") and not (strict and report.count("warning"))
    click.echo(as_json(report, valid) if output == "json" else "\n".join(as_text(report)))
    sys.exit(0 if valid else 1)

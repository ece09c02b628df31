"""The option that names manifests."""

import os
from collections.abc import Callable

import click

from stowage_cli.options import F

_FLAGS = ("-f", "--filename")


def files_option(required: bool = True) -> Callable[[F], F]:
    """Adds `files`. Declare the command with `cls=FilesCommand`."""
    help_text = "YAML or JSON files, folders, or - for standard input."
    return click.option(*_FLAGS, "files", multiple=True, required=required, metavar="PATH...", help=help_text)


class FilesCommand(click.Command):
    """Lets several paths follow one -f, which is what a shell makes of `-f *.yaml`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Where the command has arguments of its own, as in `explain -f cluster.yaml web-0`, a path has to exist.
        has_arguments = any(isinstance(param, click.Argument) for param in self.params)
        rewritten: list[str] = []
        for arg in args:
            after_path = len(rewritten) > 1 and rewritten[-2] in _FLAGS
            is_path = arg == "-" or (not arg.startswith("-") and (not has_arguments or os.path.isfile(arg)))
            rewritten += ["-f", arg] if after_path and is_path else [arg]
        return super().parse_args(ctx, rewritten)

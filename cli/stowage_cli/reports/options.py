"""The options that say which cluster a report is about."""

from collections.abc import Callable

import click

from stowage_cli.inputs.options import files_option
from stowage_cli.options import F, cluster_options, config_option, output_option


def scene_options(files_required: bool = False) -> Callable[[F], F]:
    """Adds `files`, `live`, `namespace`, `config_file`, `kubeconfig`, `context` and `output`."""
    live = click.option("--live", is_flag=True, help="Lay the files over the live cluster.")
    namespace = click.option(
        "-n", "--namespace", help="For what names none. Default: the context's, or with files alone, default."
    )

    def add(command: F) -> F:
        return files_option(files_required)(live(namespace(config_option(cluster_options(output_option(command))))))

    return add


def simulate_option(command: F) -> F:
    """Adds `simulate_first`."""
    help_text = "First place the files' unplaced pods, as `stowage simulate` does."
    return click.option("--simulate", "simulate_first", is_flag=True, help=help_text)(command)

"""`stowage crds`."""

import click

from stowage.api.crds import crd_text


@click.command("crds")
def command() -> None:
    """Print the custom resource definitions.

    \b
    To install or upgrade them:
      stowage crds | kubectl apply --server-side -f -
    """
    click.echo(crd_text(), nl=False)

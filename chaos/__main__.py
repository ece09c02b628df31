"""`python -m chaos`."""

import sys
from pathlib import Path

import click

from chaos.run import Settings, run
from stowage.errors import StowageError
from stowage_cli.scheduler_config import PROFILES


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Decides the workload and the order of the faults.")
@click.option("--pods", type=click.IntRange(1), default=12000, help="How many pods to create.")
@click.option("--fault-every", type=click.IntRange(0), default=4, help="Waves of 100 pods for each fault; 0 for none.")
@click.option("--profile", type=click.Choice(PROFILES), default="fast", help="The scheduler's profile.")
@click.option("--without-reservations", is_flag=True, help="Patch reservations out. The check should then fail.")
@click.option("--without-holds", is_flag=True, help="Patch held room out. The check should then fail.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Save the logs and the history here.")
def main(
    seed: int,
    pods: int,
    fault_every: int,
    profile: str,
    without_reservations: bool,
    without_holds: bool,
    keep: Path | None,
) -> None:
    """Churn pods under faults on a local control plane, then check its history. Exits with 1 on any finding."""
    if without_reservations and without_holds:
        raise click.UsageError("give only one of --without-reservations and --without-holds")
    settings = Settings(
        seed=seed,
        pods=pods,
        fault_every=fault_every,
        profile=profile,
        reservations=not without_reservations,
        holds=not without_holds,
        keep=keep,
    )
    try:
        report = run(settings, lambda text: click.echo(text, err=True))
    except (StowageError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    click.echo(report)
    sys.exit(1 if any(report.problems.values()) else 0)


if __name__ == "__main__":
    main()

"""`stowage simulate`."""

import shlex
import sys
from pathlib import Path

import click

from stowage.analysis.scene import is_new
from stowage.analysis.simulate import simulated
from stowage.text import counted
from stowage_cli.inputs.options import FilesCommand
from stowage_cli.reports.notes import caveats, preemption_notes
from stowage_cli.reports.options import scene_options
from stowage_cli.reports.outcomes import add_placements, add_reasons, outcome_json
from stowage_cli.reports.page import Page, show_json, warn
from stowage_cli.reports.progress import progress_bar
from stowage_cli.reports.scene import load_scene


@click.command("simulate", cls=FilesCommand)
@scene_options(files_required=True)
@click.option("--all", "everything", is_flag=True, help="List every pod, however many there are.")
def command(
    files: tuple[str, ...],
    live: bool,
    namespace: str | None,
    config_file: Path | None,
    kubeconfig: str | None,
    context: str | None,
    output: str,
    everything: bool,
) -> None:
    """Place the unplaced pods and workloads of some manifests, in order, without changing anything.

    They go on the nodes of the files, or with --live on those of the cluster. Exit status 1 means that a pod would
    stay Pending.
    """
    scene = load_scene(files, live, config_file, kubeconfig, context, namespace)
    warn(scene.notes)
    with progress_bar(len(scene.unplaced)) as show, simulated(scene.engine, scene.unplaced, show) as outcomes:
        pending = [each.pod for each in outcomes if not each.node]
    placed = len(outcomes) - len(pending)
    notes = caveats(scene, scene.unplaced) + preemption_notes(scene, pending)
    if output == "json":
        pods = [outcome_json(each) for each in outcomes]
        show_json({"pods": pods, "placed": placed, "unplaced": len(pending), "notes": scene.notes + notes})
        sys.exit(1 if pending else 0)

    page = Page()
    add_placements(page, outcomes, everything)
    add_reasons(page, outcomes, everything)
    page.notes(notes)
    if not outcomes:
        page.heading("The files hold no pod to place.")
    elif not pending:
        nodes = counted(len({each.node for each in outcomes}), "node")
        page.heading(f"Placed {counted(placed, 'pod')} on {nodes}.", "green")
    else:
        page.heading(f"Placed {placed:,} of {counted(len(outcomes), 'pod')}.", "red")
        given = {"-n": namespace, "--config": config_file, "--kubeconfig": kubeconfig, "--context": context}
        words = [str(word) for option in (*(("-f", f) for f in files), *given.items()) if option[1] for word in option]
        # `explain` leaves a dump's Pending pods unplaced, so for one of those it could tell another story.
        if is_new(pending[0]):
            again = shlex.join(["stowage", "explain", str(pending[0]), *words, *["--live"] * live])
            page.command(f"What to change: {again}")
    page.show()
    sys.exit(1 if pending else 0)

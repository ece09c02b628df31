"""`stowage simulate`."""

import shlex
import sys

import click

from stowage.analysis.preempting import Preemptor
from stowage.analysis.scene import Scene, is_new
from stowage.analysis.simulate import simulated
from stowage.text import counted
from stowage_cli.inputs.options import FilesCommand
from stowage_cli.reports.notes import caveats, headline, preemption_notes, unchecked_in, unchecked_notes
from stowage_cli.reports.options import pass_scene
from stowage_cli.reports.outcomes import add_placements, add_reasons, outcome_json
from stowage_cli.reports.page import Page, show_json
from stowage_cli.reports.progress import progress_bar
from stowage_cli.reports.victims import add_victims, victims_json


@click.command("simulate", cls=FilesCommand)
@pass_scene(files_required=True)
@click.option("--all", "everything", is_flag=True, help="List every pod, however many there are.")
def command(scene: Scene, output: str, everything: bool) -> None:
    """Place the unplaced pods and workloads of some manifests, in order, without changing anything.

    They go on the nodes of the files, or with --live on those of the cluster. Exit status 1 means that a pod would
    stay Pending.
    """
    preemptor = Preemptor(scene)
    with (
        progress_bar(len(scene.unplaced)) as show,
        simulated(scene.engine, scene.unplaced, show, make_room=preemptor.make_room) as everyone,
    ):
        by_uid, victims = {each.pod.metadata.uid: each for each in everyone}, preemptor.victims
    outcomes = [by_uid[pod.metadata.uid] for pod in scene.unplaced]
    evicted = {each.pod.uid for each in victims if not each.pod.terminating}
    pending = [each.pod for each in outcomes if not each.node]
    # A running pod that is evicted and whose successor finds no node stays Pending too.
    displaced = [each for each in everyone if each.pod.metadata.uid in evicted and each.pod.metadata.controller]
    status = 1 if pending or not all(each.node for each in displaced) else 0
    placed, unchecked = len(outcomes) - len(pending), unchecked_in(everyone)
    notes = unchecked_notes(everyone) + caveats(scene, scene.unplaced) + preemption_notes(scene, pending, bool(evicted))
    if output == "json":
        pods = {"pods": [outcome_json(each) for each in outcomes], "victims": victims_json(victims, by_uid)}
        counts = {"placed": placed, "unplaced": len(pending)}
        show_json({**pods, **counts, "notChecked": unchecked, "notes": scene.notes + notes})
        sys.exit(status)

    page = Page()
    add_placements(page, outcomes, everything)
    add_victims(page, victims, by_uid, everything)
    add_reasons(page, list({each.pod.metadata.uid: each for each in outcomes + displaced}.values()), everything)
    page.notes(notes)
    evicting = f", evicting {counted(len(evicted), 'pod')}" if evicted else ""
    if not outcomes:
        page.heading("The files hold no pod to place.")
    elif not pending:
        nodes = counted(len({each.node for each in outcomes}), "node")
        text, colour = headline(f"Placed {counted(placed, 'pod')} on {nodes}{evicting}.", not status, unchecked)
        page.heading(text, "yellow" if evicted and not status else colour)
    else:
        page.heading(*headline(f"Placed {placed:,} of {counted(len(outcomes), 'pod')}{evicting}.", False, unchecked))
        given = click.get_current_context().params
        flags = {"-n": "namespace", "--kubeconfig": "kubeconfig", "--context": "context"}
        options = [("-f", file) for file in given["files"]] + [("--config", file) for file in given["config_files"]]
        options += [(flag, given[name]) for flag, name in flags.items()]
        words = [str(word) for option in options if option[1] for word in option]
        # `explain` leaves a dump's Pending pods unplaced, so for one of those it could tell another story.
        if is_new(pending[0]):
            again = shlex.join(["stowage", "explain", str(pending[0]), *words, *["--live"] * given["live"]])
            page.command(f"What to change: {again}")
    page.show()
    sys.exit(status)

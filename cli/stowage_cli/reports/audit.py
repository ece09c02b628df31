"""An audit as text or JSON."""

from itertools import groupby

from stowage.analysis.audit import Violation
from stowage.analysis.drain import Drain
from stowage.analysis.scene import Scene
from stowage.text import counted, few
from stowage_cli.reports.notes import caveats, headline, preemption_notes, unchecked_in, unchecked_notes
from stowage_cli.reports.outcomes import add_placements, add_reasons, outcome_json
from stowage_cli.reports.page import Page, Styled

_MOST_ROWS = 10
# For each rule, a title and how such a state comes about.
_RULES = {
    "ServerGroup": (
        "Server groups",
        "The group or a node's label changed later, or another scheduler placed a member.",
    ),
    "Dedication": ("Dedicated and isolated hosts", "The pod was there first, set nodeName, or has another scheduler."),
    "PodAffinity": ("Pod affinity", "Kubernetes asks this only at scheduling, so it may well have held then."),
    "NodeAffinity": (
        "Node affinity, zones and aggregates",
        "This is asked only at scheduling; the node may have changed since.",
    ),
    "Capacity": ("Capacity", "A ratio was lowered, a pod grew, or another scheduler added pods."),
    "Reference": ("Missing resources", "Placed pods keep running, but new ones stay Pending until it exists."),
}


def violations_text(scene: Scene, violations: list[Violation], everything: bool) -> Page:
    page, cluster = Page(), scene.cluster
    scope = f"{counted(len(cluster.pods), 'pod')} on {counted(len(cluster.nodes), 'node')}"
    if not violations:
        rules = f"{counted(len(cluster.groups), 'server group')} and {counted(len(cluster.aggregates), 'aggregate')}"
        page.heading(f"Every hard rule holds for {scope}, with {rules}.", "green")
        return page
    page.heading(f"{counted(len(violations), 'violation')} among {scope}.", "red")
    for rule, group in groupby(violations, key=lambda violation: violation.rule):
        found, (title, cause) = list(group), _RULES[rule]
        page.heading(f"{title} ({len(found):,})")
        shown = found[: None if everything else _MOST_ROWS]
        page.table((Styled(each.subject, "yellow"), each.message) for each in shown)
        more = f"--all lists {len(found) - len(shown):,} more. " if len(found) > len(shown) else ""
        page.line(Styled(more + cause, dim=True), indent=2)
    page.gap()
    page.line("Rules apply when a pod is placed, and Stowage evicts nothing. Delete a pod to have it placed again.")
    return page


def drain_notes(scene: Scene, drain: Drain) -> list[str]:
    pods = [each.pod for each in drain.outcomes]
    notes = unchecked_notes(drain.outcomes) + caveats(scene, pods)
    notes += preemption_notes(scene, [each.pod for each in drain.outcomes if not each.node])
    if bare := [str(pod) for pod in pods if pod.metadata.controller is None]:
        notes.insert(0, f"no controller would create {few(bare, 3)} again: that is up to you")
    if drain.staying:
        notes.append(f"left out: {counted(drain.staying, 'DaemonSet, static or terminating pod')}")
    return notes


def drain_text(drain: Drain, notes: list[str], everything: bool) -> Page:
    page, total = Page(), counted(len(drain.outcomes), "pod")
    without, unchecked = f"Without {few(drain.nodes, 3)}", unchecked_in(drain.outcomes)
    if stranded := sum(not each.node for each in drain.outcomes):
        page.heading(*headline(f"{without}, {stranded:,} of {total} would have nowhere to go.", False, unchecked))
    else:
        outcome = f"{total} would move and none be stranded" if drain.outcomes else "no pod would have to move"
        page.heading(*headline(f"{without}, {outcome}.", True, unchecked))
    page.gap()
    add_placements(page, drain.outcomes, everything, drain.was)
    add_reasons(page, drain.outcomes, everything)
    page.notes(notes)
    return page


def drain_json(drain: Drain) -> dict[str, object]:
    pods = [
        outcome_json(each)
        | {"from": drain.was[each.pod.metadata.uid], "controlled": bool(each.pod.metadata.controller)}
        for each in drain.outcomes
    ]
    stranded = sum(not each.node for each in drain.outcomes)
    counts = {"placed": len(pods) - stranded, "unplaced": stranded}
    return {"without": drain.nodes, "pods": pods, **counts, "notChecked": unchecked_in(drain.outcomes)}

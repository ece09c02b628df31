"""From a scene and a pod to an explanation."""

from stowage.api.objects import Pod
from stowage.text import counted
from stowage_cli.reports.explain.analysis import Analysis, analyse
from stowage_cli.reports.explain.remedies import find_remedies
from stowage_cli.reports.explain.render import Explanation, last_refusal
from stowage_cli.reports.scene import Scene
from stowage_cli.reports.simulation import is_new, preemption_notes, simulate


def explain(scene: Scene, pod: Pod, alone: bool = False) -> Explanation:
    """A new pod is judged at its turn in the simulation. One that is in a cluster is judged as things stand."""
    notes = []
    new = [each for each in scene.unplaced if is_new(each)]
    if not alone and any(each is pod for each in new):
        before = sum(bool(outcome.node) for outcome in simulate(scene, new, until=pod))
        if before:
            notes.append(f"judged after placing {counted(before, 'other pod')} of the files; --alone judges it first")
    analysis = analyse(scene, pod)
    return Explanation(analysis, find_remedies(scene, analysis), _notes(scene, analysis) + notes)


def _notes(scene: Scene, analysis: Analysis) -> list[str]:
    pod, notes = analysis.pod, []
    if unread := analysis.unread_extra_specs:
        notes.append(f"no enabled filter reads {counted(len(unread), 'extra spec')}: {', '.join(unread)}")
    notes += scene.caveats([pod])
    if pod.spec.node_name:
        return notes
    if pod.status.nominated_node_name:
        notes.append(f"preemption has nominated {pod.status.nominated_node_name} for the pod")
    elif not analysis.feasible and not analysis.error:
        notes += preemption_notes(scene, [pod])
    if message := last_refusal(pod):
        notes.append(f"the scheduler last said: {message}")
    elif not is_new(pod) and not pod.spec.scheduling_gates:
        notes.append(f"no scheduler has tried it yet: is one named {pod.spec.scheduler_name} running?")
    return notes

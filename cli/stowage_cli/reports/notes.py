"""The notes that say where the real outcome could differ from a report's."""

from collections.abc import Sequence

from stowage.analysis.scene import Scene
from stowage.api import keys
from stowage.api.objects import Pod
from stowage.filters.builtin import unchecked, unmodelled
from stowage.text import counted, few


def caveats(scene: Scene, pods: Sequence[Pod]) -> list[str]:
    # Only Stowage's bind writes a claim, which shows the schedulers that it is attached to.
    claimed = (pod for pod in scene.pods.values() if keys.CLAIM in pod.metadata.annotations)
    served = {"stowage", *(pod.spec.scheduler_name for pod in claimed)}
    found: dict[str, list[Pod]] = {}
    for pod in pods:
        if (scheduler := pod.spec.scheduler_name) not in served:
            text = f"schedulerName is {scheduler}, so this holds only if Stowage is attached to that scheduler"
            found.setdefault(text, []).append(pod)
        for what in unchecked(scene.cluster, pod):
            found.setdefault(f"not checked: {what}", []).append(pod)
        for what in unmodelled(pod):
            found.setdefault(f"not modelled: {what}", []).append(pod)
    return [text if len(pods) == 1 else f"{text} ({_some(which)})" for text, which in found.items()]


def _some(pods: list[Pod]) -> str:
    return str(pods[0]) if len(pods) == 1 else f"{counted(len(pods), 'pod')}: {few(pods, 2)}"


def preemption_notes(scene: Scene, refused: Sequence[Pod]) -> list[str]:
    lowest = min((pod.priority for pod in scene.cluster.pods), default=float("inf")) if refused else 0
    if names := [str(pod) for pod in refused if pod.spec.priority > lowest]:
        return [f"not modelled: preemption, which may make room for {few(names, 2)} by evicting pods of lower priority"]
    return []

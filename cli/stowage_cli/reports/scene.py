"""The cluster that a report is about: the files', the live one, or the first on top of the second."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stowage.api import keys
from stowage.api.objects import Object, Pod
from stowage.api.resources import HostAggregate, ServerGroup
from stowage.cluster import Cluster
from stowage.config import Config
from stowage.engine import Engine
from stowage.errors import StowageError
from stowage.filters.builtin import unmodelled
from stowage.text import counted, few
from stowage_cli.inputs import load
from stowage_cli.inputs.reader import no_garbage_collection
from stowage_cli.reports.marks import mark_nodes


@dataclass
class Scene:
    engine: Engine
    # The objects whole, which a Cluster does not keep. Pods are by uid.
    pods: dict[str, Pod] = field(default_factory=dict)
    groups: dict[tuple[str, str], ServerGroup] = field(default_factory=dict)
    aggregates: dict[str, HostAggregate] = field(default_factory=dict)
    # The files' pods that have no node, in the order of the files.
    unplaced: list[Pod] = field(default_factory=list)
    # By the kind, namespace and name of a workload that runs already: a pod of its template in the files.
    replacements: dict[tuple[str, str, str], Pod] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # For objects that name none.
    namespace: str = "default"

    @classmethod
    def of(cls, objects: Iterable[Object], config: Config) -> "Scene":
        # Time stands still, so that no hold runs out merely because a simulation is long.
        now = time.time()
        scene = cls(Engine(Cluster(config, lambda: now)))
        for obj in objects:
            try:
                scene.apply(obj)
            except StowageError as error:
                scene.notes.append(f"{type(obj).__name__} {obj.metadata.name} is left out: {error}")
        return scene

    @property
    def cluster(self) -> Cluster:
        return self.engine.cluster

    def apply(self, obj: Object) -> None:
        self.cluster.apply(obj)
        if isinstance(obj, Pod):
            self.pods[obj.metadata.uid] = obj
        elif isinstance(obj, ServerGroup):
            self.groups[obj.metadata.namespace, obj.metadata.name] = obj
        elif isinstance(obj, HostAggregate):
            self.aggregates[obj.metadata.name] = obj

    def caveats(self, pods: Sequence[Pod]) -> list[str]:
        """Where the real outcome for these pods could differ from the engine's."""
        # Only Stowage's bind writes a claim, which shows the schedulers that it is attached to.
        claimed = (pod for pod in self.pods.values() if keys.CLAIM in pod.metadata.annotations)
        served = {"stowage", *(pod.spec.scheduler_name for pod in claimed)}
        found: dict[str, list[Pod]] = {}
        for pod in pods:
            if (scheduler := pod.spec.scheduler_name) not in served:
                text = f"schedulerName is {scheduler}, so this holds only if Stowage is attached to that scheduler"
                found.setdefault(text, []).append(pod)
            for what in unmodelled(pod):
                found.setdefault(f"not modelled: {what}", []).append(pod)
        return [text if len(pods) == 1 else f"{text} ({_some(which)})" for text, which in found.items()]


def _some(pods: list[Pod]) -> str:
    return str(pods[0]) if len(pods) == 1 else f"{counted(len(pods), 'pod')}: {few(map(str, pods), 2)}"


def load_scene(
    files: Sequence[str],
    live: bool,
    config_file: Path | None,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None = None,
) -> Scene:
    """With no files, the live cluster is meant."""
    with no_garbage_collection():
        read = None
        if live or not files:
            # The client libraries take longer to import than a small simulation takes to run.
            from stowage_cli.reports.live import context_namespace, read_live

            read = asyncio.run(read_live(kubeconfig, context, admission=bool(files)))
            namespace = namespace or context_namespace(kubeconfig, context)
        manifests = load(files, namespace or "default", read.objects if read else ())
        scene = Scene.of(manifests.objects, manifests.config(config_file) or (read.config() if read else Config()))
        if files:
            mark_nodes(scene.cluster)
    scene.replacements = manifests.replacements
    scene.unplaced, scene.namespace = manifests.pending, namespace or "default"
    scene.notes += manifests.notes + (read.notes if read else [])
    if not read and not scene.cluster.nodes:
        scene.notes.append("the files hold no Node. Add some, or use the cluster's with --live.")
    elif not read and (kubeconfig or context):
        scene.notes.append("only the files are read. Add --live to lay them over the cluster.")
    return scene


def workload_of(pod: Pod) -> tuple[str, str]:
    """The kind and name of what the pod belongs to, as users know it; a bare pod is its own."""
    owner = pod.metadata.controller
    if owner is None:
        return "Pod", pod.metadata.name
    deployment, _, revision = owner.name.rpartition("-")
    if owner.kind == "ReplicaSet" and revision == pod.metadata.labels.get("pod-template-hash"):
        return "Deployment", deployment
    return owner.kind, owner.name

"""Which pods `plan fit` and `plan move` are about."""

from stowage.analysis.scene import Scene
from stowage.api.objects import Pod
from stowage.api.workloads import workload_of
from stowage.cluster import PodInfo
from stowage.errors import StowageError
from stowage_cli.reports.explain.target import find_pod


def waiting_pods(scene: Scene, wanted: str) -> list[Pod]:
    """The pod, or all of a workload's that have no node. A group that starts whole waits together."""
    cluster, pod = scene.cluster, find_pod(scene, wanted)
    if pod.metadata.uid not in cluster.pending:
        return []
    starting = [each for each in cluster.groups_of(PodInfo.of(pod, {})) if each.spec.initial_size > 1]
    starting = [each for each in starting if not each.started and not cluster.pods.counts(each.query).any()]
    workload = workload_of(pod) if pod.metadata.name != wanted.rpartition("/")[2] else None
    return [
        each
        for each in cluster.pending_in(pod.metadata.namespace).values()
        if each is pod or workload_of(each) == workload or any(g.has(PodInfo.of(each, {})) for g in starting)
    ]


def running_pod(scene: Scene, wanted: str) -> PodInfo:
    pod = find_pod(scene, wanted)
    if pod.metadata.name != wanted.rpartition("/")[2]:
        raise StowageError(f"{wanted} is a workload. Name one of its pods, such as {pod.metadata.name}.")
    if pod.metadata.uid not in scene.cluster.pods.by_uid:
        advice = "it has finished" if pod.finished else f"`stowage plan fit {wanted}` makes room for it"
        raise StowageError(f"{pod} runs on no node, so it cannot be moved: {advice}.")
    return scene.cluster.pods.by_uid[pod.metadata.uid]

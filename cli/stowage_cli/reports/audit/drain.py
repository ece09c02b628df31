"""Where the pods of some nodes would go if those nodes went out of service, all at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from msgspec.structs import replace

from stowage.api import keys, kinds
from stowage.api.objects import Expression, LabelSelector, Pod, Taint
from stowage.api.requests import PODS
from stowage.api.selectors import Selector, SelectorError, compile_selector
from stowage.cluster import Cluster, PodInfo
from stowage.errors import StowageError
from stowage_cli.reports.scene import Scene
from stowage_cli.reports.simulation import Outcome, simulate

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
_MIRROR = "kubernetes.io/config.mirror"
_EQUALITY = re.compile(r"\s*([^\s=!()]+)\s*(!=|==?)\s*([^\s=!()]*)\s*")
_SET = re.compile(r"\s*([^\s=!()]+)\s+(in|notin)\s*\(([^()]*)\)\s*")
_EXISTENCE = re.compile(r"\s*(!?)([^\s=!()]+)\s*")


@dataclass(frozen=True, slots=True)
class Drain:
    nodes: list[str]
    outcomes: list[Outcome]
    # Each pod's former node, by uid.
    was: dict[str, str]
    # Pods of DaemonSets, static pods and those already terminating.
    staying: int


def choose_nodes(cluster: Cluster, wanted: Sequence[str]) -> list[str]:
    """Each of `wanted` is a label selector, or names separated by commas."""
    chosen: set[str] = set()
    for text in wanted:
        if any(mark in text for mark in "=!("):
            chosen.update(_selected(cluster, text))
            continue
        for name in (part.strip().removeprefix("node/") for part in text.split(",")):
            if name not in cluster.nodes:
                close = get_close_matches(name, cluster.nodes, 1)
                raise StowageError(
                    f"--without: there is no node {name!r}." + "".join(f" Did you mean {c}?" for c in close)
                )
            chosen.add(name)
    return sorted(chosen)


def _selected(cluster: Cluster, text: str) -> list[str]:
    try:
        selector = _parse_selector(text)
    except SelectorError as error:
        raise StowageError(f"--without {text}: {error}. A selector looks like rack=a or 'rack in (a,b)'.") from None
    names = []
    for host in cluster.hosts:
        # What an aggregate says of a node counts as a label, whether or not the operator has written it.
        implied = {rule.key: value for rule in selector.requirements if (value := host.domain(rule.key)) is not None}
        if selector.matches({**host.labels, **implied}):
            names.append(host.name)
    if not names:
        raise StowageError(f"--without {text}: no node has such labels")
    return names


def _parse_selector(text: str) -> Selector:
    expressions = []
    for part in re.split(r",(?![^()]*\))", text):
        if found := _EQUALITY.fullmatch(part):
            expressions.append(Expression(found[1], "NotIn" if found[2] == "!=" else "In", (found[3],)))
        elif found := _SET.fullmatch(part):
            values = tuple(value.strip() for value in found[3].split(","))
            expressions.append(Expression(found[1], "In" if found[2] == "in" else "NotIn", values))
        elif found := _EXISTENCE.fullmatch(part):
            expressions.append(Expression(found[2], "DoesNotExist" if found[1] else "Exists"))
        else:
            raise SelectorError(f"cannot read {part!r}")
    return compile_selector(LabelSelector(match_expressions=tuple(expressions)))


def drain(scene: Scene, nodes: list[str]) -> Drain:
    """It changes the scene."""
    cluster = scene.cluster
    _mark_started(scene)
    evicted = [pod for name in nodes for pod in cluster.hosts.pods[cluster.hosts.rows[name]]]
    moving = [pod for pod in evicted if not _goes_with_its_node(pod, scene.pods[pod.uid])]
    # Large pods are the hardest to fit, so they choose first.
    moving.sort(key=lambda pod: (-pod.priority, -pod.size.memory, -pod.size.cpu, str(pod)))
    for pod in evicted:
        cluster.delete(kinds.POD, scene.pods[pod.uid].metadata)
    for name in nodes:
        # A drained or dead node keeps its Node object, and so its domain still counts in a topology spread.
        node = cluster.nodes[name]
        spec = replace(node.spec, unschedulable=True, taints=(*node.spec.taints, _CORDON))
        status = replace(node.status, allocatable={**node.status.allocatable, PODS: 0})
        scene.apply(replace(node, spec=spec, status=status))
    successors = [_successor(scene.pods[pod.uid]) for pod in moving]
    for successor in successors:
        scene.apply(successor)
    outcomes = simulate(scene, successors, gone=cluster.hosts.mask_of(cluster.hosts.rows_of(nodes)))
    outcomes.sort(key=lambda outcome: str(outcome.pod))
    return Drain(nodes, outcomes, {pod.uid: pod.node for pod in moving}, len(evicted) - len(moving))


def _mark_started(scene: Scene) -> None:
    """As the operator would have. Files have no status, and a group that has started never looks ahead again."""
    for key, group in list(scene.cluster.groups.items()):
        if not group.started and group.spec.initial_size > 1:
            members = set(map(group.identity, scene.cluster.pods.select(group.query)))
            if len(members) >= group.spec.initial_size:
                scene.apply(replace(scene.groups[key], status={"started": True}))


def _goes_with_its_node(info: PodInfo, pod: Pod) -> bool:
    owner = pod.metadata.controller
    return (
        info.daemon or info.terminating or _MIRROR in pod.metadata.annotations or bool(owner and owner.kind == "Node")
    )


def _successor(pod: Pod) -> Pod:
    annotations = {key: value for key, value in pod.metadata.annotations.items() if key != keys.CLAIM}
    return Pod(replace(pod.metadata, annotations=annotations), replace(pod.spec, node_name=""))

"""Which pending pods should not be pending, found by trying each on every node."""

from collections.abc import Iterator

from chaos.checker.resources import has_room
from chaos.checker.rules import broken_rules, groups_of, is_member
from chaos.checker.state import Object, State, annotation, name_of, namespace_of


def left_waiting(state: State) -> Iterator[str]:
    for pod in state.all("Pod"):
        if "nodeName" in pod["spec"] or "deletionTimestamp" in pod["metadata"]:
            continue
        name = f"{namespace_of(pod)}/{name_of(pod)}"
        if node := _volume_node(state, pod):
            yield f"{name} is stranded by its volume on {node}"
        elif found := next((node for node in state.all("Node") if _fits(state, pod, node, _needed(state, pod))), None):
            yield f"{name} could go on {name_of(found)}"


def _volume_node(state: State, pod: Object) -> str:
    for volume in pod["spec"].get("volumes", []):
        claim = state.get("PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"], namespace_of(pod))
        if claim and (node := annotation(claim, "volume.kubernetes.io/selected-node")):
            return node
    return ""


def _needed(state: State, pod: Object) -> int:
    """How many like pods there must be room for: a group's initialSize, if this pod would start it."""
    sizes = [
        group["spec"]["initialSize"]
        for group in groups_of(state, pod)
        if "initialSize" in group["spec"]
        and not group.get("status", {}).get("started")
        and not any(is_member(other, group) for other in state.placed.values())
    ]
    return int(max(sizes, default=1))


def _allowed(state: State, pod: Object, node: Object) -> bool:
    return has_room(state, pod, node) and not any(broken_rules(state, pod, node))


def _fits(state: State, pod: Object, node: Object, count: int) -> bool:
    """The pod on that node, and `count` - 1 copies of it on the first nodes that take them."""
    if not _allowed(state, pod, node):
        return False
    if count == 1:
        return True
    name = f"{pod['metadata']['uid']} copy {count}"
    copy = pod | {
        "metadata": pod["metadata"] | {"name": name, "uid": name},
        "spec": pod["spec"] | {"nodeName": name_of(node)},
    }
    state.apply(copy)
    following = next((each for each in state.all("Node") if _allowed(state, pod, each)), None)
    fits = following is not None and _fits(state, pod, following, count - 1)
    state.apply(copy, deleted=True)
    return fits

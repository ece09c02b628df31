"""Fills a sandbox with nodes and manifests, and shows what became of the pods."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from stowage.api import keys
from stowage.errors import StowageError
from stowage.logs import printable
from stowage_cli.inputs.document import Document
from stowage_cli.sandbox.client import ApiError, Client, Object

_SET_BY_THE_SERVER = {"uid", "resourceVersion", "managedFields"}
# What kube-scheduler adds to every refusal when there is nothing to evict.
_BOILERPLATE = re.compile(r" (no new claims to deallocate, )?preemption: .*", re.DOTALL)
_BETWEEN_REASONS = re.compile(r"(?<=available:) |, (?=\d+ )")


def default_nodes(count: int) -> list[Object]:
    """Dealt out over three zones of two racks each. The kubelet gives them their size."""
    nodes = []
    for index in range(count):
        name, zone = f"compute{index + 1:02}", "abc"[index % 3]
        labels = {keys.HOSTNAME: name, keys.ZONE: f"zone-{zone}", "rack": f"{zone}{index // 3 % 2 + 1}"}
        labels |= {keys.ARCH: "amd64", "kubernetes.io/os": "linux"}
        nodes.append({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
    return nodes


def apply(api: Client, documents: Iterable[Document]) -> None:
    """Like `kubectl apply`, except that a namespace need not be declared."""
    for document in documents:
        if not (document.kind and document.name):
            raise StowageError(f"{document.location}: an object needs a kind and a metadata.name")
        metadata = {key: value for key, value in document.body["metadata"].items() if key not in _SET_BY_THE_SERVER}
        try:
            if document.namespace and not api.find("Namespace", document.namespace):
                api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": document.namespace}})
            (api.apply if metadata.get("name") else api.create)({**document.body, "metadata": metadata})
        except ApiError as error:
            raise StowageError(f"{document.location}: {document.title}: {error}") from error


def pending_reason(pod: Object) -> str | None:
    """The scheduler's message, if it has found the pod unschedulable."""
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition.get("reason") == "Unschedulable":
            return str(condition["message"])
    return None


def wait_until_quiet(api: Client, *, started: bool = True, calm: float = 0.5, timeout: float = 20) -> None:
    """Until each pod is refused, or placed and perhaps `started`, and no pod or node has changed for `calm` seconds."""

    def is_decided(pod: Object) -> bool:
        if "nodeName" in pod["spec"]:
            return not started or pod["status"]["phase"] != "Pending"
        return bool(pending_reason(pod) or pod["spec"].get("schedulingGates"))

    deadline, before = time.monotonic() + timeout, None
    while time.monotonic() < deadline:
        pods = api.items("Pod")
        versions = [each["metadata"]["resourceVersion"] for each in (*pods, *api.items("Node"))]
        if versions == before and all(map(is_decided, pods)):
            return
        before = versions
        time.sleep(calm)


def render(api: Client) -> RenderableType:
    """Each node with its pods and the labels that Stowage wrote, then why the other pods wait."""
    on_node: dict[str, list[str]] = defaultdict(list)
    waiting: dict[str, list[str]] = defaultdict(list)
    for pod in api.items("Pod"):
        name = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}".removeprefix("default/")
        if node := pod["spec"].get("nodeName"):
            on_node[node].append(name + (" (Failed)" if pod["status"]["phase"] == "Failed" else ""))
        else:
            waiting[_BOILERPLATE.sub("", pending_reason(pod) or "no scheduler has placed or refused it")].append(name)

    table = Table("NODE", "PODS", "STOWAGE'S LABELS", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for meta in (node["metadata"] for node in api.items("Node")):
        labels = [f"{key}={value}" for key, value in meta.get("labels", {}).items() if keys.is_operator_label(key)]
        pods = Text(", ".join(on_node[meta["name"]]), style="green")
        table.add_row(Text(meta["name"]), pods or "-", Text("\n".join(labels) or "-", style="dim"))
    shown: list[RenderableType] = [table]
    for message, names in waiting.items():
        shown.append(Text("Pending: " + ", ".join(names), style="yellow"))
        shown += (Padding.indent(Text(printable(reason)), 2) for reason in _BETWEEN_REASONS.split(message))
    return Group(*shown)

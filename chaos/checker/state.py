"""The cluster at one point of its history, as the API server's own JSON."""

import json
import re
from collections import defaultdict
from typing import Any

Object = dict[str, Any]

_UNITS = {"": 1000, "m": 1, "Mi": 1000 << 20, "Gi": 1000 << 30}


class State:
    def __init__(self) -> None:
        self._objects: defaultdict[str, dict[tuple[str, str], Object]] = defaultdict(dict)
        # By uid: the pods that are on a node and have not finished. A terminating pod still counts.
        self.placed: dict[str, Object] = {}
        self._by_node: defaultdict[str, dict[str, Object]] = defaultdict(dict)

    def apply(self, obj: Object, deleted: bool = False) -> None:
        meta = obj["metadata"]
        table, key = self._objects[obj["kind"]], (meta.get("namespace", ""), meta["name"])
        if deleted:
            table.pop(key, None)
        else:
            table[key] = obj
        if obj["kind"] == "Pod" and (node := obj["spec"].get("nodeName")):
            for index in (self.placed, self._by_node[node]):
                if deleted or obj["status"]["phase"] in ("Succeeded", "Failed"):
                    index.pop(meta["uid"], None)
                else:
                    index[meta["uid"]] = obj

    def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        return self._objects[kind].get((namespace, name))

    def all(self, kind: str) -> list[Object]:
        return list(self._objects[kind].values())

    def pods_on(self, node: Object) -> list[Object]:
        return list(self._by_node[name_of(node)].values())

    def domain(self, pod: Object, key: str) -> str | None:
        node = self.get("Node", pod["spec"]["nodeName"])
        return labels_of(node).get(key) if node else None


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def namespace_of(obj: Object) -> str:
    return str(obj["metadata"]["namespace"])


def labels_of(obj: Object) -> dict[str, str]:
    labels: dict[str, str] = obj["metadata"].get("labels", {})
    return labels


def annotation(obj: Object, key: str) -> str:
    return str(obj["metadata"].get("annotations", {}).get(key, ""))


def json_annotation(obj: Object, key: str) -> Object:
    value: Object = json.loads(annotation(obj, key) or "{}")
    return value


def thousandths(quantity: object) -> int:
    match = re.fullmatch(r"(\d+)(|m|Mi|Gi)", str(quantity))
    if not match:
        raise ValueError(f"the checker cannot read the quantity {quantity!r}")
    return int(match[1]) * _UNITS[match[2]]


def selects(selector: Object, labels: dict[str, str]) -> bool:
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        {"In": True, "NotIn": False}[each["operator"]] == (labels.get(each["key"]) in each["values"])
        for each in selector.get("matchExpressions", [])
    )

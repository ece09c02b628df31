"""Seeded random nodes and pods, from a vocabulary small enough that rules often match and often do not.

One upstream bug is left out. In Kubernetes 1.34, a namespaceSelector on the incoming pod that has only NotIn and
DoesNotExist matches every namespace (kubernetes/kubernetes#141526). Only pods that are already placed get those.
"""

import random
from collections.abc import Callable
from typing import TypeVar

from kubernetes.utils import parse_quantity

from stowage_cli.sandbox import Object
from tests.e2e.differential.recorder import SCHEDULER
from tests.e2e.harness import namespace, node, pod

T = TypeVar("T")
NODES = [f"node{n:02}" for n in range(14)]
NAMESPACES = {"red": {"team": "a"}, "green": {"team": "a", "stage": "live"}, "blue": {"team": "b"}, "plain": {}}
# Python's int() would read 1_000 and the twenty digits; Go does not.
NUMBERS = ["1", "4", "16", "007", "1_000", "many", "99999999999999999999"]
NODE_LABELS = {"zone": ["a", "b", "c"], "rack": ["r1", "r2", "r3", "r4", ""], "disk": ["ssd", "hdd"], "cores": NUMBERS}
POD_LABELS = {"app": ["web", "db", "cache", "queue"], "tier": ["front", "back"], "release": ["1", "2", ""]}
NAMESPACE_LABELS = {"team": ["a", "b"], "stage": ["live"], "kubernetes.io/metadata.name": list(NAMESPACES)}
TOPOLOGY_KEYS = ["kubernetes.io/hostname"] * 3 + ["zone", "zone", "rack", "rack", "disk"]
REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
SOFT_TAINTS = ["spot", "noisy"]


class RandomCluster(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, make: Callable[[], T], most: int = 2) -> list[T]:
        return [make() for _ in range(self.choice([1, self.randint(1, most)]))]

    def labels(self, vocabulary: dict[str, list[str]]) -> dict[str, str]:
        return {key: self.choice(values) for key, values in vocabulary.items() if self.chance(0.8)}

    def scene(self, *, residents: int, required: float) -> list[Object]:
        namespaces = [namespace(name, labels) for name, labels in NAMESPACES.items()]
        nodes = {name: self.node(name) for name in NODES}
        placed: list[Object] = []
        while len(placed) < residents:
            candidate = self.resident(f"resident-{len(placed)}", required)
            if _holds(nodes[candidate["spec"]["nodeName"]], [*placed, candidate]):
                placed.append(candidate)
        return [*namespaces, *nodes.values(), *placed]

    def node(self, name: str) -> Object:
        return node(
            name,
            cpu=self.choice([2, 4, 8]),
            memory=self.choice(["4Gi", "8Gi", "16G"]),
            labels=self.labels(NODE_LABELS),
            unschedulable=self.chance(0.07),
            taints=[{"key": key, "effect": "PreferNoSchedule"} for key in SOFT_TAINTS if self.chance(0.12)],
        )

    def resident(self, name: str, required: float) -> Object:
        return self._pod(name, required=required, preferred=0.3, placed=True, nodeName=self.choice(NODES))

    def newcomer(self, name: str, *, required: float, preferred: float) -> Object:
        """The two figures are the chance of each kind of term."""
        tolerable = {"node.kubernetes.io/unschedulable": "NoSchedule", **dict.fromkeys(SOFT_TAINTS, "PreferNoSchedule")}
        spec: Object = {
            "tolerations": [
                {"key": key, "operator": "Exists", "effect": effect}
                for key, effect in tolerable.items()
                if self.chance(0.2)
            ]
        }
        if self.chance(required / 3):
            key = self.choice(["zone", "disk"])
            spec["nodeSelector"] = {key: self.choice(NODE_LABELS[key])}
        made = self._pod(name, required=required, preferred=preferred, placed=False, **spec)
        made["spec"]["affinity"]["nodeAffinity"] = affinity = {}
        if self.chance(required):
            affinity[REQUIRED] = {"nodeSelectorTerms": self.some(lambda: self.node_term(NUMBERS), 3)}
        if self.chance(preferred):
            # A preferred term with a bad number makes kube-scheduler give up on the pod, so there is no score to match.
            affinity[PREFERRED] = self.some(lambda: self.weighted("preference", self.node_term(NUMBERS[:4])), 4)
        return made

    def _pod(self, name: str, *, required: float, preferred: float, placed: bool, **spec: object) -> Object:
        affinity: Object = {"podAffinity": {}, "podAntiAffinity": {}}
        for terms in affinity.values():
            if self.chance(required):
                terms[REQUIRED] = self.some(lambda: self.pod_term(placed))
            if self.chance(preferred):
                terms[PREFERRED] = self.some(lambda: self.weighted("podAffinityTerm", self.pod_term(placed)), 3)
        return pod(
            name,
            namespace=self.choice(list(NAMESPACES)),
            labels=self.labels(POD_LABELS),
            schedulerName=SCHEDULER,
            affinity=affinity,
            containers=[self.container(f"main{n}") for n in range(self.randint(1, 2))],
            initContainers=[
                self.container(f"init{n}") | ({"restartPolicy": "Always"} if self.chance(0.5) else {})
                for n in range(self.choice([0, 0, 1, 3]))
            ],
            **spec,
        )

    def container(self, name: str) -> Object:
        sizes = {"cpu": ["100m", "250m", "0.5", "1", "2"], "memory": ["128Mi", "500M", "1Gi", "1.5Gi", "4Gi"]}
        requests = {key: self.choice(values) for key, values in sizes.items() if self.chance(0.4)}
        return {"name": name, "image": "pause", "resources": {"requests": requests}}

    def weighted(self, key: str, term: Object) -> Object:
        return {"weight": self.choice([1, 100, self.randint(1, 100)]), key: term}

    def expression(self, vocabulary: dict[str, list[str]]) -> Object:
        key = self.choice(list(vocabulary))
        operator = self.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        values = self.some(lambda: self.choice(vocabulary[key]), 3) if operator.endswith("In") else []
        return {"key": key, "operator": operator, "values": values}

    def node_term(self, numbers: list[str]) -> Object:
        term: Object = {}
        if self.chance(0.8):
            term["matchExpressions"] = self.some(lambda: self.expression(NODE_LABELS))
        if self.chance(0.2):
            comparison = {"key": "cores", "operator": self.choice(["Gt", "Lt"]), "values": [self.choice(numbers)]}
            term.setdefault("matchExpressions", []).append(comparison)
        if self.chance(0.2):
            operator = self.choice(["In", "NotIn"])
            term["matchFields"] = [{"key": "metadata.name", "operator": operator, "values": [self.choice(NODES)]}]
        return term

    def selector(self, vocabulary: dict[str, list[str]]) -> Object:
        selector: Object = {}
        if self.chance(0.6):
            key = self.choice(list(vocabulary))
            selector["matchLabels"] = {key: self.choice(vocabulary[key])}
        if self.chance(0.3 if selector else 0.85):
            selector["matchExpressions"] = self.some(lambda: self.expression(vocabulary))
        return selector

    def pod_term(self, placed: bool) -> Object:
        term: Object = {"topologyKey": self.choice(TOPOLOGY_KEYS)}
        if self.chance(0.96):
            term["labelSelector"] = self.selector(POD_LABELS)
            if self.chance(0.15) and "release" not in str(term):
                term[self.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["release"]
        if self.chance(0.3):
            term["namespaces"] = self.sample(list(NAMESPACES), self.randint(1, 2))
        if self.chance(0.4):
            selector = self.selector(NAMESPACE_LABELS)
            if placed or not _only_negative(selector):
                term["namespaceSelector"] = selector
        return term


def _holds(host: Object, pods: list[Object]) -> bool:
    """A real kubelet admits no more than fits."""
    specs = [each["spec"] for each in pods if each["spec"]["nodeName"] == host["metadata"]["name"]]
    requests = [each["resources"]["requests"] for spec in specs for each in spec["containers"] + spec["initContainers"]]
    return all(
        sum(parse_quantity(each.get(resource, 0)) for each in requests) <= parse_quantity(room)
        for resource, room in host["status"]["allocatable"].items()
    )


def _only_negative(selector: Object) -> bool:
    operators = {each["operator"] for each in selector.get("matchExpressions", [])}
    return bool(operators) and "matchLabels" not in selector and operators <= {"NotIn", "DoesNotExist"}

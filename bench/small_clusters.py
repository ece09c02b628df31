"""Small, tight, seeded clusters, and an exhaustive search on them that shares no code with Stowage."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import combinations
from typing import NamedTuple

from bench.objects import NAMESPACE, Object, resource, uid
from stowage.api import keys

RACK = "example.com/rack"
# The node of each pod.
State = tuple[int, ...]


class Pod(NamedTuple):
    cpu: int
    memory: int
    # "hosts" keeps one member to a node, and "racks" two to a rack.
    group: str = ""
    # It has a local volume, and a budget lets one such pod be down.
    tied: bool = False


class Small(NamedTuple):
    # Each node's CPU and memory. Two nodes in a row share a rack.
    nodes: tuple[tuple[int, int], ...]
    pods: tuple[Pod, ...]
    start: State
    # One more, which has no node.
    waiting: Pod

    def passes(self, pod: Pod, node: int, state: State, itself: int = -1) -> bool:
        others = [
            (each, at) for number, (each, at) in enumerate(zip(self.pods, state, strict=False)) if number != itself
        ]
        here = [pod, *(each for each, at in others if at == node)]
        cpu, memory = self.nodes[node]
        if sum(each.cpu for each in here) > cpu or sum(each.memory for each in here) > memory:
            return False
        peers = [at for each, at in others if pod.group and each.group == pod.group]
        return node not in peers if pod.group == "hosts" else sum(at // 2 == node // 2 for at in peers) < 2

    def is_sound(self, state: State) -> bool:
        return all(self.passes(pod, state[number], state, number) for number, pod in enumerate(self.pods))

    def has_room(self, state: State) -> bool:
        return any(self.passes(self.waiting, node, state) for node in range(len(self.nodes)))

    def fewest_moves(self, is_goal: Callable[[State], bool], closed: Iterable[int] = ()) -> int | None:
        layers = enumerate(self._layers({self.start}, set(closed)))
        return next((moves for moves, layer in layers if any(map(is_goal, layer))), None)

    def fewest_waves(self) -> int | None:
        """In which every node is empty once, but for its tied pods."""
        everything = frozenset(range(len(self.nodes)))
        reached = {frozenset[int](): {self.start}}
        for waves in range(1, len(self.nodes) + 1):
            if any(next(self._emptied(states, everything - done), None) for done, states in reached.items()):
                return waves
            earlier, reached = reached, {}
            for done, states in earlier.items():
                due = everything - done
                for wave in (frozenset(each) for size in range(1, len(due)) for each in combinations(due, size)):
                    if ends := set(self._emptied(states, wave)):
                        reached.setdefault(done | wave, set()).update(ends)
        return None

    def _emptied(self, states: set[State], wave: frozenset[int]) -> Iterator[State]:
        if sum(pod.tied and at in wave for pod, at in zip(self.pods, self.start, strict=True)) <= 1:
            free = [number for number, pod in enumerate(self.pods) if not pod.tied]
            for layer in self._layers(states, set(wave)):
                yield from (state for state in layer if wave.isdisjoint(map(state.__getitem__, free)))

    def _layers(self, layer: set[State], closed: set[int]) -> Iterator[set[State]]:
        """The states that are 0, 1, 2... moves away."""
        seen, moves = set(layer), _moves_in(self)
        while layer:
            yield layer
            layer = {after for state in layer for node, after in moves(state) if node not in closed} - seen
            seen |= layer

    def documents(self) -> list[Object]:
        found = [resource("ServerGroup", "hosts", policy="anti-affinity")]
        found.append(resource("ServerGroup", "racks", policy="anti-affinity", topologyKey=RACK, maxPerDomain=2))
        budget = {"maxUnavailable": 1, "selector": {"matchLabels": {"tied": "True"}}}
        found.append(_object("policy/v1", "PodDisruptionBudget", "tied", spec=budget))
        for number, (cpu, memory) in enumerate(self.nodes):
            room = {"cpu": str(cpu), "memory": f"{memory}Gi", "pods": "110"}
            status = {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
            labels = {keys.HOSTNAME: f"n{number}", RACK: f"r{number // 2}"}
            found.append({"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n{number}", "labels": labels}})
            found[-1]["status"] = status
        for number, (pod, at) in enumerate(zip(self.pods, self.start, strict=True)):
            found += _pod(f"p{number}", pod, f"n{at}")
        return found + _pod("waiting", self.waiting, "")


@lru_cache(maxsize=1)
def _moves_in(cluster: Small) -> Callable[[State], list[tuple[int, State]]]:
    return cache(partial(_moves, cluster))


def _moves(cluster: Small, state: State) -> list[tuple[int, State]]:
    """The target of each valid move, and where it leads."""
    return [
        (node, (*state[:number], node, *state[number + 1 :]))
        for number, pod in enumerate(cluster.pods)
        for node in range(len(cluster.nodes))
        if not pod.tied and node != state[number] and cluster.passes(pod, node, state, number)
    ]


def small(seed: int, nodes: int, pods: int, broken: bool = False) -> Small:
    """Pods are dropped at random where they pass. In a `broken` cluster, up to three go wherever they fall."""
    draw = random.Random(seed)

    def pod(largest: int = 5) -> Pod:
        group = draw.choice(["", "", "hosts", "racks"])
        return Pod(draw.randint(1, largest), draw.randint(1, largest), group, draw.random() < 0.15)

    sizes = [(draw.choice([6, 8, 8, 10]), draw.choice([6, 8, 8, 10])) for _ in range(nodes)]
    cluster, careless = (
        Small(tuple(sizes), (), (), pod()._replace(cpu=draw.randint(4, 7), tied=False)),
        draw.randint(1, 3) if broken else 0,
    )
    for new in (pod() for _ in range(pods * 20)):
        passing = [node for node in range(nodes) if cluster.passes(new, node, cluster.start)]
        hosts = range(nodes) if len(cluster.pods) >= pods - careless else passing
        if hosts and len(cluster.pods) < pods:
            cluster = cluster._replace(pods=(*cluster.pods, new), start=(*cluster.start, draw.choice(hosts)))
    return cluster


def _object(api_version: str, kind: str, name: str, **body: object) -> Object:
    metadata = {"name": name, "namespace": NAMESPACE, "uid": uid(name)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def _pod(name: str, pod: Pod, node: str) -> list[Object]:
    container = {"name": "app", "resources": {"requests": {"cpu": str(pod.cpu), "memory": f"{pod.memory}Gi"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}] if pod.tied else []
    spec: Object = {"schedulerName": "stowage", "nodeName": node, "containers": [container], "volumes": volumes}
    made = _object("v1", "Pod", name, spec=spec, status={"phase": "Running" if node else "Pending"})
    made["metadata"]["labels"] = {"tied": str(pod.tied)} | ({keys.SERVER_GROUP: pod.group} if pod.group else {})
    made["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": name, "uid": name, "controller": True}]
    if not pod.tied:
        return [made]
    term = {"matchExpressions": [{"key": keys.HOSTNAME, "operator": "In", "values": [node]}]}
    spec = {
        "claimRef": {"namespace": NAMESPACE, "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
    claim = _object("v1", "PersistentVolumeClaim", name, spec={"volumeName": name})
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [volume, claim, made]

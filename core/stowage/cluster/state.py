"""The cluster as one object: feed it Kubernetes objects, and read columns and indexes from it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from stowage.api import keys, kinds
from stowage.api.objects import Namespace, Node, NodeResourceTopology, Object, ObjectMeta, PersistentVolumeClaim, Pod
from stowage.api.requests import amounts
from stowage.api.resources import Flavor, HostAggregate, ImageProfile, ServerGroup
from stowage.api.selectors import Labels
from stowage.cluster.aggregates import Aggregate
from stowage.cluster.failures import Failures
from stowage.cluster.groups import Group
from stowage.cluster.host import Host
from stowage.cluster.index import ANY, NAME, Watchlist
from stowage.cluster.podinfo import PodInfo, Usage, flavor_size
from stowage.cluster.pods import PodIndex
from stowage.cluster.table import HostTable, Ints
from stowage.config import Config

# Called with (old, new) after each change, where None is "absent". The values are a Host, a PodInfo (placed or
# reserved), a Pod (pending), a Group, an Aggregate, or else the object as it was applied.
Listener = Callable[[Any, Any], None]

K = TypeVar("K")
V = TypeVar("V")


class Cluster:
    def __init__(self, config: Config | None = None, clock: Callable[[], float] = time.time) -> None:
        self.config = config or Config()
        self.clock = clock
        self.listeners: list[Listener] = []
        # Counts the changes, apart from those to pending pods that have no nomination.
        self.revision = 0
        self.hosts = HostTable()
        self.column = self.hosts.column
        # Bound or reserved, and not yet Succeeded or Failed.
        self.pods = PodIndex(self.hosts, self.namespace_labels)
        # The uids among `pods` that the API server has not yet shown as bound.
        self.reserved: set[str] = set()
        # Unbound, by uid, whether reserved or not; and those of them that preemption has promised a node.
        self.pending: dict[str, Pod] = {}
        self.nominated: dict[str, PodInfo] = {}
        self.failures = Failures(self.config, clock)
        self.nodes: dict[str, Node] = {}
        self.groups: dict[tuple[str, str], Group] = {}
        self.aggregates: dict[str, Aggregate] = {}
        self.flavors: dict[str, Flavor] = {}
        self.image_profiles: dict[str, ImageProfile] = {}
        self.namespaces: dict[str, Namespace] = {}
        self.volume_claims: dict[tuple[str, str], PersistentVolumeClaim] = {}
        self._topologies: dict[str, NodeResourceTopology] = {}
        self._members: dict[str, set[str]] = {}
        self._aggregate_watchlist: Watchlist[str] = Watchlist()
        self._group_watchlist: Watchlist[tuple[str, str]] = Watchlist()

    # Reading.

    def namespace_labels(self, name: str) -> Labels:
        namespace = self.namespaces.get(name)
        return namespace.metadata.labels if namespace else {keys.NAMESPACE_NAME: name}

    def used(self, what: Usage) -> Ints:
        used: Ints = self.hosts.usage[what]
        return used

    def allocatable(self, resource: str) -> Ints:
        return self.column(("allocatable", resource), lambda host: host.allocatable.get(resource, 0), np.int64)

    def pods_on(self, host: Host) -> list[PodInfo]:
        return self.hosts.pods[host.row]

    def cached(self, host: Host, compute: Callable[["Cluster", Host], V]) -> V:
        """`compute(self, host)`, worked out again only after the host or its pods change."""
        return self.hosts.cached(host, lambda each: compute(self, each), compute)

    def label_domains(self, key: str) -> Ints:
        """Domains by the node's own label, as native rules see them."""
        return self.hosts.domains(("label domains", key), lambda host: host.labels.get(key))

    def group_domains(self, key: str) -> Ints:
        return self.hosts.domains(("group domains", key), lambda host: host.domain(key))

    def members(self, aggregate: str) -> set[str]:
        """The names of the aggregate's hosts that exist."""
        return self._members.get(aggregate, set())

    def groups_of(self, pod: PodInfo) -> list[Group]:
        candidates = (self.groups[key] for key in sorted(self._group_watchlist.candidates(pod.tokens())))
        return [group for group in candidates if group.has(pod)]

    # Changing.

    def apply(self, obj: Object) -> None:
        """Add or replace an object. Raises StowageError, and changes nothing, if it holds a bad quantity."""
        self._set(type(obj), obj.metadata, obj)

    def delete(self, kind: kinds.Kind[Object], metadata: ObjectMeta) -> None:
        """Pods are found by uid, and everything else by namespace and name."""
        self._set(kind.type, metadata, None)

    def reserve(self, pod: PodInfo) -> None:
        """Count a pod on its node until it is released, deleted, or seen bound."""
        if pod.uid in self.reserved or pod.uid not in self.pods.by_uid:
            self.reserved.add(pod.uid)
            self._place(pod.uid, pod)

    def release(self, uid: str) -> None:
        if uid in self.reserved:
            self.reserved.remove(uid)
            self._place(uid, None)

    @contextmanager
    def supposing(self, *, without: Iterable[str] = (), adding: Iterable[PodInfo] = ()) -> Iterator[None]:
        """The cluster as it would be without those uids and with those pods. Never `await` inside."""
        removed = [pod for uid in without if (pod := self.pods.remove(uid))]
        added = []
        try:
            for pod in adding:
                if pod.uid not in self.pods.by_uid:
                    self.pods.add(pod)
                    added.append(pod.uid)
            yield
        finally:
            for uid in added:
                self.pods.remove(uid)
            for pod in removed:
                self.pods.add(pod)

    def _set(self, kind: type[Object], meta: ObjectMeta, obj: Any) -> None:
        if kind is Pod:
            self._set_pod(meta.uid, obj)
        elif kind is Node:
            self._set_node(meta.name, obj)
        elif kind is ServerGroup:
            self._set_group((meta.namespace, meta.name), obj and Group.of(obj))
        elif kind is HostAggregate:
            self._set_aggregate(meta.name, obj and Aggregate.of(obj))
        elif kind is Flavor:
            self._set_flavor(meta.name, obj)
        elif kind is ImageProfile:
            self.hosts.touch_all_pods()
            self._notify(_swap(self.image_profiles, meta.name, obj), obj)
        elif kind is PersistentVolumeClaim:
            self._notify(_swap(self.volume_claims, (meta.namespace, meta.name), obj), obj)
        elif kind is Namespace:
            before, old = self.namespace_labels(meta.name), _swap(self.namespaces, meta.name, obj)
            if before != self.namespace_labels(meta.name):
                self.pods.namespaces_changed()
                self._notify(old, obj)
        elif kind is NodeResourceTopology:
            _swap(self._topologies, meta.name, obj)
            self._refresh_host(meta.name)
        else:
            raise TypeError(f"a Cluster takes no {kind.__name__}")

    def _set_pod(self, uid: str, pod: Pod | None) -> None:
        live = None if pod is None or pod.finished else pod
        node = live and (live.spec.node_name or live.status.nominated_node_name)
        info = PodInfo.of(live, self.flavors) if live and node else None
        if pod and pod.spec.node_name:
            self.failures.observe(pod)
        waiting = live if live and not live.spec.node_name else None
        _swap(self.nominated, uid, info.on(node) if waiting and info and node else None)
        old = _swap(self.pending, uid, waiting)
        if waiting is None:
            self.reserved.discard(uid)
            self._place(uid, info)
        self._notify(old, waiting)

    def _place(self, uid: str, pod: PodInfo | None) -> None:
        old = self.pods.by_uid.get(uid)
        if old and pod and old.same_as(pod):
            return
        self.pods.remove(uid)
        if pod:
            self.pods.add(pod)
        self._notify(old, pod)

    def _set_node(self, name: str, node: Node | None) -> None:
        if node:
            amounts(node.status.allocatable)
        _swap(self.nodes, name, node)
        self._refresh_host(name)

    def _refresh_host(self, name: str) -> None:
        old, node, new = self.hosts.get(name), self.nodes.get(name), None
        if node:
            tokens = [*node.metadata.labels.items(), (NAME, name), ANY]
            candidates = [self.aggregates[each] for each in self._aggregate_watchlist.candidates(tokens)]
            zones = self._topologies[name].zones if name in self._topologies else ()
            new = Host.of(node, self.hosts.claim_row(name), candidates, zones, self.config.default_availability_zone)
        if new == old:
            return
        for aggregate in old.aggregates if old else ():
            self._members[aggregate.name].discard(name)
        for aggregate in new.aggregates if new else ():
            self._members[aggregate.name].add(name)
        if new:
            self.hosts.put(new)
        elif old:
            self.hosts.remove(old)
        self._notify(old, new)

    def _set_aggregate(self, name: str, new: Aggregate | None) -> None:
        if new == self.aggregates.get(name):
            return
        old = _swap(self.aggregates, name, new)
        affected = set(self._members.setdefault(name, set()))
        self._aggregate_watchlist.discard(name)
        if new:
            self._aggregate_watchlist.add(name, new.anchors())
            affected.update(host.name for host in self.hosts if new.holds(host.name, host.foreign_labels))
        for host in affected:
            self._refresh_host(host)
        if new is None:
            del self._members[name]
        self._notify(old, new)

    def _set_group(self, key: tuple[str, str], new: Group | None) -> None:
        old = _swap(self.groups, key, new)
        if new == old:
            return
        self._group_watchlist.discard(key)
        if new:
            self._group_watchlist.add(key, self.pods.anchors(new.query))
        self._notify(old, new)

    def _set_flavor(self, name: str, new: Flavor | None) -> None:
        if new:
            flavor_size(new)
        old = _swap(self.flavors, name, new)
        # A pod with no claim has whatever its Flavor says now, devices included, so its host is due a recount.
        for pod in [pod for pod in self.pods if pod.annotations and not pod.claim and pod.flavor == name]:
            self.hosts.touch(self.hosts.rows[pod.node])
            self._place(pod.uid, pod.resized(self.flavors))
        for uid, pod in self.nominated.items():
            self.nominated[uid] = pod.resized(self.flavors)
        self._notify(old, new)

    def _notify(self, old: object, new: object) -> None:
        if _counts(old) or _counts(new):
            self.revision += 1
        if old is not None or new is not None:
            for listener in self.listeners:
                listener(old, new)


def _counts(value: object) -> bool:
    return bool(value.status.nominated_node_name) if isinstance(value, Pod) else value is not None


def _swap(table: dict[K, V], key: K, value: V | None) -> V | None:
    """Set or remove an entry, and return what was there."""
    old = table.get(key)
    if value is not None:
        table[key] = value
    elif old is not None:
        del table[key]
    return old

"""`initialSize`: finding room for a whole group before its first member is placed."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from stowage.api import keys
from stowage.api.claim import Hold, Slot
from stowage.cluster import Cluster, Group, Mask, PodInfo
from stowage.engine.chain import Chain
from stowage.engine.holds import MAX_HELD, copy_of, new_hold, open_holds
from stowage.engine.member_volumes import claims_to_come, volumes_matter
from stowage.engine.ranking import Ranker
from stowage.engine.room import possible_first_hosts
from stowage.filters.base import Request, RequestError
from stowage.inventory.binding import bind_volumes

# Trial placements, after which no further first host is tried. With the CRD's maximum for initialSize, it bounds
# how long one decision can take.
_BUDGET = 600
# How many pending siblings beyond those needed are considered, in case some fit nowhere.
_SPARES = 16


@dataclass(frozen=True, slots=True)
class Plan:
    # The first member's host, or None if there is none from which the group can start.
    row: int | None
    holds: tuple[Hold, ...] = ()
    reason: str = ""


class Lookahead:
    def __init__(self, cluster: Cluster, chain: Chain, ranker: Ranker) -> None:
        self._cluster = cluster
        self._chain = chain
        self._ranker = ranker
        self._trials = 0

    def starting(self, request: Request) -> list[Group]:
        """The groups of which this pod would be the first member, largest first."""
        groups = [
            group
            for group in request.groups
            if group.spec.initial_size > 1 and not group.started and not self._cluster.pods.counts(group.query).any()
        ]
        return sorted(groups, key=lambda group: -group.spec.initial_size)

    def plan(self, request: Request, groups: list[Group], feasible: Mask) -> Plan:
        """Try the pod's hosts, best first, until the rest of each group fits behind it."""
        cluster, largest = self._cluster, groups[0]
        held = sum(len(hold.slots) for hold in open_holds(cluster) if hold.group.namespace == largest.namespace)
        if held and held + largest.spec.initial_size - 1 > cluster.config[MAX_HELD]:
            return Plan(None, reason=f"server group {largest.name} waits: its namespace holds all the room that it may")
        siblings = {group.name: self._siblings(request, group) for group in groups}
        alike = all(_alike(request, other) for others in siblings.values() for other in others)
        untried = feasible.copy()
        rooms = [room for each in self._chain.filters if alike and (room := each.room(request, cluster)) is not None]
        for group in groups:
            untried &= possible_first_hosts(
                cluster, group, request.info, [other.info for other in siblings[group.name]], rooms
            )
        alike = alike and not any(volumes_matter(cluster, each) for each in chain([request], *siblings.values()))
        self._trials, outcome = 0, "has no room"
        for row in self._ranker.rank(request, untried, final=True).ordered().tolist():
            if not untried[row]:
                continue
            if self._trials > _BUDGET:
                outcome = "found no room, on as many hosts as it could try,"
                break
            holds = self._attempt(request, row, groups, siblings)
            if holds is not None:
                return Plan(row, holds)
            if alike:
                untried &= ~self._same_outcome(request, row)
        return Plan(
            None, reason=f"server group {largest.name} {outcome} for its initialSize of {largest.spec.initial_size}"
        )

    def _siblings(self, request: Request, group: Group) -> list[Request]:
        """The group's other pending members, the hardest to place first."""
        cluster, pod = self._cluster, request.info
        selectors = group.peers(pod).selectors
        found: dict[str, Request] = {}
        members = [
            other
            for other in cluster.pending.values()
            if other.metadata.namespace == pod.namespace and any(s.matches(other.metadata.labels) for s in selectors)
        ]
        for other in sorted(members, key=lambda other: (other.metadata.created, other.metadata.name)):
            try:
                sibling = Request.of(other, cluster)
            except RequestError:
                continue
            if not sibling.info.terminating and group.identity(sibling.info) != group.identity(pod):
                found.setdefault(group.identity(sibling.info), sibling)
                if len(found) >= group.spec.initial_size + _SPARES:
                    break
        if all(_alike(request, other) and not volumes_matter(cluster, other) for other in found.values()):
            return list(found.values())
        by_size = sorted(found.values(), key=lambda other: other.info.size, reverse=True)
        return sorted(by_size, key=lambda other: np.count_nonzero(self._chain.run(other, waive=True).feasible))

    def _attempt(
        self, request: Request, row: int, groups: list[Group], siblings: dict[str, list[Request]]
    ) -> tuple[Hold, ...] | None:
        cluster, holds = self._cluster, []
        with cluster.snapshot() as snapshot:
            snapshot.add_pod(first := request.info.on(cluster.hosts.names[row]))
            for group in groups:
                present = {group.identity(pod) for pod in cluster.pods.select(group.query)}
                needed = group.spec.initial_size - len(present)
                waiting = [other for other in siblings[group.name] if group.identity(other.info) not in present]
                claims = claims_to_come(cluster, snapshot, request, {other.info.name for other in waiting})
                copies = (copy_of(request.info, group, n, next(claims)) for n in range(needed - len(waiting)))
                waiting += [replace(request, info=copy) for copy in copies]
                bind_volumes(cluster, snapshot, first, request.pod)
                slots: list[Slot] = []
                for position, other in enumerate(waiting):
                    if len(slots) >= needed or len(slots) + len(waiting) - position < needed:
                        break
                    if pod := self._try(other):
                        snapshot.add_pod(pod)
                        bind_volumes(cluster, snapshot, pod, other.pod)
                        slots.append(Slot(pod.node, pod.uid if pod.uid in cluster.pending else ""))
                if len(slots) < needed:
                    return None
                if slots := slots[: cluster.config[MAX_HELD]]:
                    holds.append(new_hold(group.name, slots, cluster))
        return tuple(holds)

    def _try(self, request: Request) -> PodInfo | None:
        self._trials += 1
        feasible = self._chain.run(request).feasible
        if not feasible.any():
            return None
        best = self._ranker.rank(request, feasible, final=True).shortlist(1)[0]
        return request.info.on(self._cluster.hosts.names[best])

    def _same_outcome(self, request: Request, row: int) -> Mask:
        """Among like pods, the first one's host matters only by the domains that it opens or closes to the others."""
        cluster = self._cluster
        columns = [
            cluster.group_domains(each.spec.topology_key) for each in request.groups if each.hard and each.together
        ]
        columns += [cluster.label_domains(term.topology_key) for term in request.info.rules.affinity]
        apart = {each.spec.topology_key for each in request.groups if each.hard and not each.together}
        apart |= {term.topology_key for term in request.info.rules.anti_affinity}
        apart |= {each.topology_key for each in request.pod.spec.topology_spread_constraints}
        # Domains that cross, such as racks and power feeds, make one choice better than another.
        if len(apart - {keys.HOSTNAME}) > 1:
            columns += [cluster.group_domains(key) for key in apart - {keys.HOSTNAME}]
        same = cluster.hosts.live.copy()
        for domains in columns:
            same &= domains == domains[row]
        return same


def _alike(a: Request, b: Request) -> bool:
    def shape(request: Request) -> tuple[object, ...]:
        info = request.info
        rules = (request.node_rules, request.groups, request.image_properties, request.pod.spec.tolerations)
        return (info.requests, info.limit_size, info.extended, info.ports, info.annotations, info.rules, *rules)

    return shape(a) == shape(b)

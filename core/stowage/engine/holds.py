"""The room that starting groups hold.

A hold is written in the claim of the group's first member, and what is left of it is derived from the members that
are placed. So it needs no state of its own: it survives a restart, and goes when that member's bind fails.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from stowage.api.claim import Hold, Slot
from stowage.cluster import Cluster, Group, PodInfo
from stowage.config import Option, readers

HOLD_SECONDS = Option("hold_seconds", readers.NOT_NEGATIVE, 120.0, "How long room is kept for a starting group")
MAX_HELD = Option("max_held_per_namespace", readers.count(0), 100, "The most pods held for one namespace")
# Past kube-scheduler's own 600 s, so that it retries the pod before a rival can take the room.
VOLUME_TIMEOUT = Option("volume_timeout_seconds", readers.POSITIVE, 630.0, "How long room waits for a new volume")
_CLOCK_SKEW_SECONDS = 60


@dataclass(slots=True, eq=False)
class OpenHold:
    group: Group
    unfilled: list[Slot]
    # A stand-in pod for each of them.
    slots: list[PodInfo]

    def nodes_for(self, pod: PodInfo) -> list[str]:
        own = [slot for slot in self.unfilled if slot.uid == pod.uid]
        return [slot.node for slot in own or [slot for slot in self.unfilled if not slot.uid] or self.unfilled]


def open_holds(cluster: Cluster) -> list[OpenHold]:
    if not cluster.pods.holders:
        return []
    now, config, found = cluster.clock(), cluster.config, []
    held: Counter[str] = Counter()
    for holder in sorted(cluster.pods.holders.values(), key=lambda pod: pod.uid):
        holds = [hold for hold in (holder.claim.holds if holder.claim else ()) if hold.until > now]
        if not holds:
            del cluster.pods.holders[holder.uid]
        for hold in holds:
            group = cluster.groups.get((holder.namespace, hold.group))
            # The limits apply on reading too, since a claim can be edited.
            plausible = hold.until <= now + config[HOLD_SECONDS] + _CLOCK_SKEW_SECONDS
            if group and plausible and not group.started and group.has(holder):
                slots = _unfilled(hold, group, holder, cluster)[: config[MAX_HELD] - held[group.namespace]]
                held[group.namespace] += len(slots)
                if slots:
                    stand_ins = [_stand_in(slot, n, group, holder, cluster) for n, slot in enumerate(slots)]
                    found.append(OpenHold(group, slots, stand_ins))
    return found


def new_hold(group: str, slots: Sequence[Slot], cluster: Cluster) -> Hold:
    return Hold(group, round(cluster.clock() + cluster.config[HOLD_SECONDS], 3), tuple(slots))


def copy_of(pod: PodInfo, group: Group, number: int, volume_claims: tuple[str, ...] = ()) -> PodInfo:
    """Another member like this one."""
    uid, key = f"{pod.uid} {group.name} {number}", group.spec.member_key
    labels = {**pod.labels, key: uid} if key in pod.labels else pod.labels
    name = f"{group.name} (member to come)"
    return msgspec.structs.replace(pod, uid=uid, name=name, labels=labels, claim=None, volume_claims=volume_claims)


def _unfilled(hold: Hold, group: Group, holder: PodInfo, cluster: Cluster) -> list[Slot]:
    members = {group.identity(pod): pod for pod in sorted(cluster.pods.select(group.query), key=lambda pod: pod.uid)}
    missing = group.spec.initial_size - len(members)
    members.pop(group.identity(holder), None)
    planned = {slot.uid for slot in hold.slots}
    unplanned = Counter(pod.node for pod in members.values() if pod.uid not in planned)
    slots = []
    # A member that was not in the plan fills a slot on its node, and first one that no pending pod is waiting for.
    for slot in sorted(hold.slots, key=lambda slot: slot.uid in cluster.pending):
        if slot.uid in cluster.pods.by_uid:
            continue
        if unplanned[slot.node]:
            unplanned[slot.node] -= 1
        else:
            slots.append(slot)
    return slots[::-1][: max(missing, 0)]


def _stand_in(slot: Slot, number: int, group: Group, holder: PodInfo, cluster: Cluster) -> PodInfo:
    pod = cluster.pending.get(slot.uid)
    if pod and pod.metadata.namespace == holder.namespace:
        return PodInfo.of(pod, cluster.flavors).on(slot.node)
    return copy_of(holder, group, number).on(slot.node)

"""The `stowage.dev/preempting` annotation: whom a pending pod evicts, written before the first eviction.

It outlives releases as a claim does: add fields with defaults.
"""

import msgspec

from stowage.api import keys
from stowage.api.claim import Slot
from stowage.api.objects import Pod, Value


class Preempting(Value, frozen=True):
    # The preemptor's. A record that was copied to another pod is ignored.
    uid: str
    node: str
    # The victims' uids. Their names are not for another namespace to read.
    victims: tuple[str, ...] = ()
    # Where the other members go, by group, for the first pod of an `initialSize`.
    slots: dict[str, tuple[Slot, ...]] = {}

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def read_preempting(pod: Pod) -> Preempting | None:
    if keys.PREEMPTING not in pod.metadata.annotations:
        return None
    try:
        record = msgspec.json.decode(pod.metadata.annotations[keys.PREEMPTING], type=Preempting)
    except (msgspec.DecodeError, RecursionError):
        return None
    return record if record.uid == pod.metadata.uid else None

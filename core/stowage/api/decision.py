"""The `stowage.dev/decision` annotation: why a pod went to its node. Nothing reads it to place a pod.

It outlives releases as a claim does: add fields with defaults. With the longest node name it is under 512 bytes.
"""

import msgspec

from stowage.api import keys
from stowage.api.claim import read_claim
from stowage.api.objects import Pod, Value

# What can decide besides a ranking tier: no other host passed, the hosts tied, or kube-scheduler chose.
FILTERS, TIE, SCHEDULER = "filters", "tie", "kube-scheduler"


class DecisionRecord(Value, frozen=True):
    # How many hosts kube-scheduler offered, and how many of those passed.
    offered: int
    passed: int
    tier: str
    runner_up: str | None = None

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def read_decision(pod: Pod) -> DecisionRecord | None:
    """None unless the pod's claim shows that Stowage bound this very pod."""
    if keys.DECISION not in pod.metadata.annotations or read_claim(pod) is None:
        return None
    try:
        return msgspec.json.decode(pod.metadata.annotations[keys.DECISION], type=DecisionRecord)
    except (msgspec.DecodeError, RecursionError):
        return None

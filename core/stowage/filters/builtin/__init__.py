"""Models of kube-scheduler's own filters, under its names for them.

The scheduler runs these before it calls an extender. Stowage needs them to look ahead, to know when a waiting pod
could be placed, and for `explain` and `simulate`.
"""

from stowage.api.objects import Pod
from stowage.filters.builtin.fit import NodePorts, NodeResourcesFit
from stowage.filters.builtin.spread import PodTopologySpread, soft_constraints
from stowage.filters.builtin.taints import NodeUnschedulable, TaintToleration

__all__ = ["NodePorts", "NodeResourcesFit", "NodeUnschedulable", "PodTopologySpread", "TaintToleration", "unmodelled"]


def unmodelled(pod: Pod) -> list[str]:
    """What the pod uses that kube-scheduler acts on and Stowage does not model."""
    spec = pod.spec
    uses = {
        "persistent volumes (their node affinity, zones and attach limits)": pod.volume_claims,
        "dynamic resource claims": spec.resource_claims,
        "scheduling gates": spec.scheduling_gates,
        "a ScheduleAnyway spread constraint, which ranks nodes": soft_constraints(pod),
    }
    return [what for what, used in uses.items() if used]

"""The weighers that count a host's pods. A positive multiplier prefers the busier host."""

from stowage.cluster import Cluster, Ints, Usage
from stowage.filters.base import Request
from stowage.weighers.normalised import NormalisedWeigher


class NumInstancesWeigher(NormalisedWeigher):
    """Pods, other than those of DaemonSets."""

    option = "num_instances_weight_multiplier"

    def raw(self, request: Request, cluster: Cluster) -> Ints:
        return cluster.used(Usage.INSTANCES)


class IoOpsWeigher(NormalisedWeigher):
    """Pods that are still starting."""

    option = "io_ops_weight_multiplier"
    from_zero = True

    def raw(self, request: Request, cluster: Cluster) -> Ints:
        return cluster.used(Usage.STARTING)

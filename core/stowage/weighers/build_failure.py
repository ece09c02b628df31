"""BuildFailureWeigher."""

import numpy as np

from stowage.cluster import Cluster, Floats, Ints
from stowage.filters.base import Request
from stowage.weighers.normalised import NormalisedWeigher


class BuildFailureWeigher(NormalisedWeigher):
    """Marks a host down for the pods that its kubelet has rejected since it last started one."""

    option = "build_failure_weight_multiplier"

    def raw(self, request: Request, cluster: Cluster) -> Ints:
        failures = cluster.failures.by_node()
        counts = np.zeros(cluster.hosts.size, dtype=np.int64)
        counts[cluster.hosts.rows_of(list(failures))] = list(failures.values())
        return counts

    def scores(self, request: Request, cluster: Cluster, rows: Ints) -> Floats | None:
        scores = super().scores(request, cluster, rows)
        return None if scores is None else 0.0 - scores

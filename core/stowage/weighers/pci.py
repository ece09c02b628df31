"""PCIWeigher."""

import numpy as np

from stowage.cluster import Cluster, Ints
from stowage.filters.base import Request
from stowage.inventory.pci import free_devices
from stowage.weighers.normalised import NormalisedWeigher

_MOST_DEVICES = 99


class PCIWeigher(NormalisedWeigher):
    """Prefers the host with the fewest free devices, which keeps those with many for the pods that need many."""

    option = "pci_weight_multiplier"

    def raw(self, request: Request, cluster: Cluster) -> Ints:
        free = np.zeros(cluster.hosts.size, dtype=np.int64)
        for resource in {alias.resource for alias in self.config.pci_aliases.values()}:
            free += free_devices(cluster, resource)
        return -np.minimum(free, _MOST_DEVICES)

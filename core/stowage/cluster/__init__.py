"""The indexed, columnar state that placement decisions read."""

from stowage.cluster.aggregates import Aggregate
from stowage.cluster.groups import Group
from stowage.cluster.host import Host
from stowage.cluster.podinfo import PodInfo, Usage
from stowage.cluster.query import PodQuery
from stowage.cluster.snapshot import Snapshot
from stowage.cluster.state import Cluster
from stowage.cluster.table import Floats, Ints, Mask

__all__ = [
    "Aggregate",
    "Cluster",
    "Floats",
    "Group",
    "Host",
    "Ints",
    "Mask",
    "PodInfo",
    "PodQuery",
    "Snapshot",
    "Usage",
]

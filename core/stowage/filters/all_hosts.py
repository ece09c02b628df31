"""AllHostsFilter."""

from collections.abc import Iterable

from stowage.cluster import Cluster
from stowage.filters.base import Check, Filter, Request


class AllHostsFilter(Filter):
    """Passes every host."""

    def checks(self, request: Request, cluster: Cluster) -> Iterable[Check]:
        return ()

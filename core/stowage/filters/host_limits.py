"""The filters that cap a count on each host: of its pods, or of those that are still starting."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from stowage.cluster import Cluster, Host, Ints, Usage
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.inventory.metadata import setting, smallest

_NO_LIMIT = 1 << 62


class _LimitFilter(Filter):
    option: ClassVar[str]
    counted: ClassVar[Usage]
    noun: ClassVar[str]
    aggregates: ClassVar[bool] = True

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        def detail(host: Host) -> Detail:
            count, limit = int(cluster.used(self.counted)[host.row]), self._limit(host)
            return Detail(
                f"it has {count} {self.noun}, and {self.option} is {limit}",
                f"raise {self.option} to {count + 1}",
                setting(host, self.option) if self.aggregates else (),
                (count + 1 - limit) / (count + 1),
            )

        if (room := self.room(request, cluster)) is not None:
            yield Check(room > 0, f"the host has reached {self.option}", detail)

    def room(self, request: Request, cluster: Cluster) -> Ints | None:
        if getattr(self.config, self.option) is None and not cluster.aggregates:
            return None
        return cluster.column((self.option, self.aggregates), self._limit, np.int64) - cluster.used(self.counted)

    def _limit(self, host: Host) -> int:
        configured: int | None = getattr(self.config, self.option)
        default = _NO_LIMIT if configured is None else configured
        return min(max(smallest(host, self.option, default, int), 0), _NO_LIMIT) if self.aggregates else default


class NumInstancesFilter(_LimitFilter):
    """Passes a host with fewer pods than `max_instances_per_host`, which its aggregates may override."""

    option = "max_instances_per_host"
    counted = Usage.INSTANCES
    noun = "pods"


class AggregateNumInstancesFilter(NumInstancesFilter):
    """The same rule, under the name that reads aggregates in Nova."""


class IoOpsFilter(_LimitFilter):
    """Passes a host with fewer pods still starting than `max_io_ops_per_host`."""

    option = "max_io_ops_per_host"
    counted = Usage.STARTING
    noun = "pods still starting"
    aggregates = False


class AggregateIoOpsFilter(IoOpsFilter):
    """The same rule, where the host's aggregates may override the limit."""

    aggregates = True

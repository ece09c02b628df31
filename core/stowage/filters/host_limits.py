"""The filters that cap a count on each host: of its pods, or of those that are still starting."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from stowage.cluster import Cluster, Host, Usage
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.filters.hosts.metadata import setting, smallest

_NO_LIMIT = 1 << 62


class _LimitFilter(Filter):
    option: ClassVar[str]
    counted: ClassVar[Usage]
    noun: ClassVar[str]
    aggregates: ClassVar[bool] = True

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        configured: int | None = getattr(self.config, self.option)
        if configured is None and not cluster.aggregates:
            return
        default = _NO_LIMIT if configured is None else configured

        def limit(host: Host) -> int:
            return min(max(smallest(host, self.option, default, int), 0), _NO_LIMIT) if self.aggregates else default

        def detail(host: Host) -> Detail:
            count = int(cluster.used(self.counted)[host.row])
            return Detail(
                f"it has {count} {self.noun}, and {self.option} is {limit(host)}",
                f"raise {self.option} to {count + 1}",
                setting(host, self.option) if self.aggregates else (),
                (count + 1 - limit(host)) / (count + 1),
            )

        limits = cluster.column((self.option, self.aggregates), limit, np.int64)
        yield Check(cluster.used(self.counted) < limits, f"the host has reached {self.option}", detail)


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

"""AvailabilityZoneFilter."""

from collections.abc import Iterator

import numpy as np

from stowage.cluster import Cluster
from stowage.config import Option, readers
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.text import shown

DEFAULT_SCHEDULE_ZONE = Option[str | None]("default_schedule_zone", readers.TEXT, None, "A pod's zone by default")


class AvailabilityZoneFilter(Filter, position=40, always_on=DEFAULT_SCHEDULE_ZONE):
    """Passes the hosts of the zone that the pod asks for, or else of `default_schedule_zone`."""

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        if zone := request.zone or self.config[DEFAULT_SCHEDULE_ZONE]:
            yield Check(
                cluster.column(("zone", zone), lambda host: host.zone == zone, np.bool_),
                f"the host is not in availability zone {shown(zone)}",
                lambda host: Detail(f"it is in zone {host.zone}, not {shown(zone)}", f"ask for zone {host.zone}"),
            )

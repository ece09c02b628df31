"""AvailabilityZoneFilter."""

from collections.abc import Iterator

import numpy as np

from stowage.cluster import Cluster
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.text import shown


class AvailabilityZoneFilter(Filter):
    """Passes the hosts of the zone that the pod asks for, or else of `default_schedule_zone`."""

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        if zone := request.zone or self.config.default_schedule_zone:
            yield Check(
                cluster.column(("zone", zone), lambda host: host.zone == zone, np.bool_),
                f"the host is not in availability zone {shown(zone)}",
                lambda host: Detail(f"it is in zone {host.zone}, not {shown(zone)}", f"ask for zone {host.zone}"),
            )

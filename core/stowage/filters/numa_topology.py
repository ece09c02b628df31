"""NUMATopologyFilter."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from stowage.api.claim import Claim
from stowage.cluster import Cluster, Host
from stowage.filters.base import Check, Detail, Filter, Request
from stowage.filters.hosts import books
from stowage.filters.hosts.facts import readable_inventory
from stowage.filters.numa.cells import cells_of, reports_cells
from stowage.filters.numa.fit import Topology, fit, shortfall
from stowage.filters.numa.guest import Guest, GuestCell
from stowage.filters.numa.wish import Wish

_KEYS = re.compile(
    r"hw:(numa_nodes|numa_(cpus|mem)\.[0-9]+|mem_page_size|emulator_threads_policy"
    r"|cpu_(policy|thread_policy|dedicated_mask|realtime|realtime_mask))|resources:PCPU"
)


class NUMATopologyFilter(Filter):
    """Passes a host where each of the pod's cells fits a different host cell."""

    def checks(self, request: Request, cluster: Cluster) -> Iterator[Check]:
        wish = self._wish(request, cluster)
        if wish is None:
            return
        if wish.explicit:
            yield from readable_inventory(cluster)
            yield Check(
                cluster.column("reports cells", reports_cells, np.bool_),
                "the host reports no NUMA cells",
                lambda host: Detail(
                    "it reports no NUMA cells", "give it a NodeResourceTopology, or numa in its inventory"
                ),
            )

        def fits(host: Host) -> bool:
            topology = books.kept(cluster, host, cells_of).topology
            return (
                _fits(wish.on(host, self.config, len(topology.cells)), topology)
                if topology.cells
                else not wish.explicit
            )

        yield Check(
            cluster.column(wish, fits, np.bool_, pods=True),
            "the pod does not fit the host's NUMA cells"
            + ("" if wish.explicit else " (with no hw:numa_nodes, numa_default_nodes applies)"),
            lambda host: _detail(wish, cluster, host),
        )

    def claim(self, request: Request, cluster: Cluster, host: Host, claim: Claim) -> Claim:
        wish = self._wish(request, cluster)
        if wish is None or not (topology := cells_of(cluster, host).topology).cells:
            return claim
        pack = self.config.packing_host_numa_cells_allocation_strategy
        return replace(claim, cells=fit(wish.on(host, self.config, len(topology.cells)), topology, pack=pack) or ())

    def reads(self, extra_spec: str) -> bool:
        return _KEYS.fullmatch(extra_spec) is not None

    def _wish(self, request: Request, cluster: Cluster) -> Wish | None:
        if not (request.flavor or request.extra_specs or request.image_properties):
            return None
        wish = Wish.of(request.info, request.extra_specs, request.image_properties, cluster)
        return (
            wish if wish and (wish.explicit or cluster.column("reports cells", reports_cells, np.bool_).any()) else None
        )


@lru_cache(maxsize=4096)
def _fits(guest: Guest, topology: Topology) -> bool:
    return fit(guest, topology) is not None


def _detail(wish: Wish, cluster: Cluster, host: Host) -> Detail:
    topology, holders = cells_of(cluster, host)
    if not (count := len(topology.cells)):
        return Detail("its NUMA cells hold a malformed quantity", "correct its NodeResourceTopology")
    guest = wish.on(host, cluster.config, count)
    if len(guest.cells) > count:
        return Detail(f"needs {len(guest.cells)} NUMA cells, and it has {count}", f"lower hw:numa_nodes to {count}")

    def lacks(wanted: GuestCell) -> list[str]:
        found = (shortfall(guest, wanted, topology, cell) for cell in topology.cells)
        return [f"cell {index} {text}" for index, text in enumerate(found) if text]

    hardest = max(guest.cells, key=lambda wanted: len(lacks(wanted)))
    if _fits(guest, topology.emptied()):
        fix, blockers = "free room in a cell", books.blockers(holders)
    else:
        more = len(guest.cells) < count and not guest.page_size
        fix, blockers = f"set hw:numa_nodes to {len(guest.cells) + 1} or more" if more else "ask for smaller cells", ()
    cells = "a cell" if len(guest.cells) == 1 else f"{len(guest.cells)} cells, one"
    return Detail(f"needs {cells} with {hardest}: {'; '.join(lacks(hardest))}", fix, blockers, 0.5 if blockers else 1.0)

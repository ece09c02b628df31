import pytest

from stowage.api.quantity import GIB
from stowage.inventory.numa.cells import cells_of
from tests.builders import engine, flavor
from tests.unit.filters.helpers import asking, bound, stocked

CELL = {"cpus": 8, "memory": "16Gi", "hugepages": {"1Gi": 4}}
ONE, TWO = {"hw:numa_nodes": "1"}, {"hw:numa_nodes": "2"}
DEDICATED = {"hw:cpu_policy": "dedicated"}


@pytest.mark.parametrize(
    ("specs", "named", "before", "after", "held"),
    [
        (ONE, None, (2, 2), (6, 2), [(6, 0, 2), (0, 0, 0)]),
        (ONE, None, (2, 2), (2, 8), [(2, 0, 8), (0, 0, 0)]),
        (ONE, None, (6, 6), (1, 2), [(1, 0, 2), (0, 0, 0)]),
        (TWO, None, (2, 2), (5, 6), [(2.5, 0, 3)] * 2),
        (DEDICATED, None, (2, 2), (6, 4), [(0, 6, 4), (0, 0, 0)]),
        (DEDICATED | TWO, None, (6, 2), (3, 2), [(0, 1, 1), (0, 2, 1)]),
        (None, "f", (1, 1), (3, 3), [(4, 0, 4), (0, 0, 0)]),
        (None, "f", (1, 1), (6, 5), [(6, 0, 5), (0, 0, 0)]),
        (None, "f", (4, 4), (1, 1), [(4, 0, 4), (0, 0, 0)]),
        (DEDICATED, "f", (4, 4), (6, 4), [(0, 6, 4), (0, 0, 0)]),
        ({"hw:mem_page_size": "1GB"}, "f", (4, 4), (5, 6), [(5, 0, 6), (0, 0, 0)]),
    ],
)
def test_cells_follow_a_resize(specs, named, before, after, held):
    """Sizes are CPUs and GiB. `held` is each cell's shared CPUs, dedicated CPUs and GiB."""
    scheduler = engine(stocked("a", {"numa": [CELL, CELL]}, cpu="16", memory="32Gi"), flavor("f", 4, "4Gi"))
    old, new = (asking(specs, flavor=named, name="p", cpu=cpu, memory=f"{gib}Gi") for cpu, gib in (before, after))
    scheduler.cluster.apply(bound(new, scheduler.place(old)))
    cells = cells_of(scheduler.cluster, scheduler.cluster.hosts.get("a")).topology.cells
    assert [(each.used_millis / 1000, each.used_cpus, each.used_memory / GIB) for each in cells] == held


def test_limits_are_followed_where_the_host_sizes_by_them():
    scheduler = engine(stocked("a", {"numa": [CELL]}, cpu="64"), size_from="limits")
    old, new = (asking(ONE, name="p", cpu=1, limits={"cpu": cpu}) for cpu in (2, 6))
    scheduler.cluster.apply(bound(new, scheduler.place(old)))
    assert [scheduler.place(asking(ONE, cpu=cpu)).node for cpu in (3, 2)] == [None, "a"]

import json

import msgspec
import pytest

from stowage.api import keys
from stowage.api.objects import NodeResourceTopology
from tests.builders import aggregate, engine, feasible, flavor, image_profile, node, place, pod
from tests.unit.filters.helpers import asking, refusal, stocked

PLAIN = {"cpus": 4, "memory": "8Gi"}
DEDICATED = {"hw:cpu_policy": "dedicated"}


def host(*cells, objects=(), **config):
    flavors = (flavor(f"{n}cpu", n, f"{n}Gi") for n in (1, 2, 3, 4, 6))
    return engine(stocked("a", {"numa": cells}, cpu="64", memory="256Gi"), *flavors, *objects, **config)


def cells(scheduler, specs, size="2cpu", **fields):
    """The host cells that a new pod is given, or None if it is refused."""
    claim = scheduler.place(asking(specs, flavor=size, **fields)).claim
    return claim and [each.cell for each in claim.cells]


def topology(*zones):
    def resources(zone):
        return [{"name": name, "allocatable": total, "available": free} for name, (total, free) in zone.items()]

    numbered = [{"name": f"node-{n}", "type": "Node", "resources": resources(zone)} for n, zone in enumerate(zones)]
    return msgspec.convert({"metadata": {"name": "a"}, "zones": numbered[::-1]}, NodeResourceTopology)


@pytest.mark.parametrize(
    ("specs", "default", "expected"),
    [
        ({"hw:numa_nodes": "1"}, 1, None),
        ({"hw:numa_nodes": "2"}, 1, [0, 1]),
        ({"hw:numa_nodes": "3"}, 1, None),
        ({}, 1, None),
        ({}, 0, []),
        ({}, 2, [0, 1]),
        ({}, 4, [0, 1]),
    ],
)
def test_six_vcpus_on_two_cells_of_four(specs, default, expected):
    assert cells(host(PLAIN, PLAIN, numa_default_nodes=default), specs, "6cpu") == expected


def test_a_host_without_cells_refuses_only_pods_that_ask_for_them():
    scheduler = engine(node("a"), stocked("b", {"numa": [PLAIN]}), flavor("f"))
    assert feasible(scheduler, asking(flavor="f")) == {"a", "b"}
    assert feasible(scheduler, asking({"hw:numa_nodes": "1"}, flavor="f")) == {"b"}


def test_a_pod_with_no_flavor_and_no_spec_is_not_held_to_a_cell():
    assert place(host(PLAIN, PLAIN), asking(cpu="6")) == ["a"]


def test_fractional_requests_are_shared_out_as_they_are():
    claim = host(PLAIN, PLAIN).place(asking({"hw:numa_nodes": "2"}, cpu="500m", memory="1G")).claim
    assert [(each.cpu_millis, each.memory_bytes) for each in claim.cells] == [(250, 500_000_000)] * 2


def test_requests_above_the_flavor_count_against_the_cell():
    assert cells(host(PLAIN), {"hw:numa_nodes": "1"}, "4cpu", cpu="4100m") is None


def test_limits_count_against_a_cell_where_the_host_sizes_by_them():
    assert cells(host(PLAIN, size_from="limits"), {}, limits={"cpu": "5"}) is None
    assert cells(host(PLAIN), {}, limits={"cpu": "5"}) == [0]


@pytest.mark.parametrize(("pack", "expected"), [(False, [[0], [1], [0]]), (True, [[0], [0], [1]])])
def test_cells_are_spread_or_packed(pack, expected):
    scheduler = host(PLAIN, PLAIN, packing_host_numa_cells_allocation_strategy=pack)
    assert [cells(scheduler, {}) for _ in range(3)] == expected


def test_a_cell_takes_its_hosts_ratio():
    scheduler = host(PLAIN, objects=[aggregate("g", "a", metadata={"cpu_allocation_ratio": "1.5"})])
    assert [cells(scheduler, {}, "3cpu") for _ in range(3)] == [[0], [0], None]


def test_a_manual_split_finds_the_one_assignment_that_works():
    split = {"hw:numa_cpus.0": "0", "hw:numa_cpus.1": "0-5,^0", "hw:numa_mem.0": "1024", "hw:numa_mem.1": "5120"}
    assert cells(host({"cpus": 8, "memory": "8Gi"}, PLAIN), {"hw:numa_nodes": "2", **split}, "6cpu") == [1, 0]


def test_a_guest_that_nearly_fits_many_cells_is_refused_without_trying_every_order():
    scheduler = host(*[PLAIN] * 31, {"cpus": 0, "memory": "8Gi"}, objects=[flavor("wide", 32, "32Gi")])
    assert cells(scheduler, {"hw:numa_nodes": "32"}, "wide") is None


@pytest.mark.parametrize(
    ("cell", "wishes", "placed"),
    [
        (PLAIN, [DEDICATED] * 3, [True, True, False]),
        (PLAIN, [{"resources:PCPU": "2"}] * 3, [True, True, False]),
        (PLAIN, [DEDICATED, DEDICATED, {}], [True, True, False]),
        (PLAIN, [{}, DEDICATED, DEDICATED], [True, True, False]),
        (PLAIN, [DEDICATED | {"hw:emulator_threads_policy": "isolate"}, DEDICATED], [True, False]),
        (PLAIN, [DEDICATED | {"hw:cpu_thread_policy": "require"}], [False]),
        (PLAIN, [DEDICATED | {"hw:cpu_thread_policy": "isolate"}], [True]),
        (PLAIN | {"dedicatedCpus": 2}, [DEDICATED, DEDICATED, {}], [True, False, True]),
        (PLAIN | {"dedicatedCpus": 1}, [{"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0"}] * 2, [True, False]),
    ],
)
def test_dedicated_cpus_are_never_overcommitted(cell, wishes, placed):
    scheduler = host(cell, cpu_allocation_ratio=16)
    assert [cells(scheduler, specs) is not None for specs in wishes] == placed


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("small", [4096, None]),
        ("large", [1 << 30, 2 << 20, None]),
        ("any", [1 << 30, 2 << 20, 4096, None]),
        ("2048", [2 << 20, None]),
        ("2MB", [2 << 20, None]),
        ("1Gi", [1 << 30, None]),
        ("16MB", [None]),
    ],
)
def test_page_sizes_are_used_largest_first_until_they_run_out(asked, expected):
    scheduler = host({"cpus": 32, "memory": "7Gi", "hugepages": {"2Mi": 1024, "1Gi": 3}}, ram_allocation_ratio=4)
    claims = [scheduler.place(asking({"hw:mem_page_size": asked}, flavor="2cpu")).claim for _ in expected]
    assert [claim and claim.cells[0].page_size_bytes for claim in claims] == expected


def test_an_image_can_ask_for_cells_but_not_against_the_flavor():
    assert cells(host(PLAIN, PLAIN), {}, image={"hw_numa_nodes": "2"}) == [0, 1]
    assert cells(host(PLAIN, PLAIN), {"hw:numa_nodes": "2"}, image={"hw_numa_nodes": "2"}) is None


def test_cells_come_from_a_node_resource_topology_less_what_the_kubelet_has_pinned():
    zones = topology({"cpu": ("4", "1"), "memory": ("8Gi", "8Gi")}, {"cpu": ("4", "4")})
    scheduler = engine(node("a", cpu="64"), zones, flavor("2cpu", 2))
    assert [cells(scheduler, DEDICATED) for _ in range(3)] == [[1], [1], None]


def test_cpus_that_both_the_books_and_the_kubelet_show_as_pinned_count_once():
    scheduler = engine(node("a"), topology({"cpu": ("4", "4")}), flavor("2cpu", 2))
    assert cells(scheduler, DEDICATED) == [0]
    scheduler.cluster.apply(topology({"cpu": ("4", "2")}))
    assert [cells(scheduler, DEDICATED) for _ in range(2)] == [[0], None]


def test_inventory_overrides_a_node_resource_topology():
    assert cells(host(PLAIN, objects=[topology({"cpu": ("1", "1")})]), {}) == [0]


@pytest.mark.parametrize(
    "odd",
    [
        stocked("a", {"numa": [{"cpus": 10**400, "memory": "1e999", "hugepages": {"0": 1, "1e999": -1}}]}),
        topology({"cpu": ("many", "1")}),
        topology({"cpu": ("1e999", "0"), "memory": ("1e999", "0"), "hugepages-0": ("1", "0")}),
    ],
)
def test_one_hosts_absurd_cells_stop_no_pod(odd):
    scheduler = engine(node("a"), stocked("b", {"numa": [PLAIN]}), flavor("f"), odd)
    assert "b" in feasible(scheduler, asking({"hw:numa_nodes": "1"}, flavor="f"))


def test_a_pod_too_wide_for_a_cell_is_told_to_split():
    message, detail = refusal(host(PLAIN, PLAIN), asking(flavor="6cpu"), "a")
    assert "numa_default_nodes" in message
    assert detail.text == (
        "needs a cell with 6 CPUs and 6Gi: cell 0 has only 4 shared CPUs; cell 1 has only 4 shared CPUs"
    )
    assert detail.fix == "set hw:numa_nodes to 2 or more"


def test_a_full_cell_names_the_pods_in_it():
    scheduler = host(PLAIN, objects=[asking(flavor="3cpu", name="holder", on="a")])
    detail = refusal(scheduler, asking(flavor="2cpu"), "a")[1]
    assert detail.text == "needs a cell with 2 CPUs and 2Gi: cell 0 has 1 CPUs free"
    assert detail.blockers == ("pod default/holder",)


@pytest.mark.parametrize("profile_first", [True, False])
def test_a_pod_without_a_claim_holds_the_cells_that_its_image_profile_asks_for(profile_first):
    inventory = json.dumps({"numa": [{"cpus": 4, "memory": "8Gi"}] * 2})
    pinned = image_profile("pinned", ["db:*"], hw_numa_nodes="1")
    residents = [pod(on="a", cpu="3", image="db:1") for _ in range(2)]
    e = engine(node("a", annotations={keys.INVENTORY: inventory}), *[pinned] * profile_first, *residents)
    newcomer = pod(cpu="2", annotations={keys.EXTRA_SPECS: '{"hw:numa_nodes": "1"}'})
    assert feasible(e, newcomer) == (set() if profile_first else {"a"})

    e.cluster.apply(pinned)

    assert feasible(e, newcomer) == set()

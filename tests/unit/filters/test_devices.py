from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stowage.api import keys, kinds
from stowage.config import PciAlias
from stowage.inventory.matching import first_matching
from tests.builders import engine, feasible, flavor, node, place, pod
from tests.unit.filters.helpers import asking, bound, refusal, stocked

GPU = "nvidia.com/gpu"
ALIASES = {"gpu": PciAlias(GPU), "a100": PciAlias(GPU, {"product": "A100"})}
INVENTORY = {
    "localDisks": ["2000Gi", "500Gi", "1000Gi"],
    "vgpus": [{"type": "big", "count": 2}, {"type": "small", "count": 3}, {"type": "small", "count": 3}],
    "numa": [{"cpus": 4, "memory": "8Gi"}] * 2,
}


def host(*objects):
    return engine(stocked("a", INVENTORY, allocatable={GPU: "4"}), *objects, pci_aliases=ALIASES)


def disks(count, size):
    return {"local_disk:disk_num": str(count), "local_disk:size_gb": str(size)}


def vgpus(count, kind=""):
    return {"resources:VGPU": str(count), "vgpu:type": kind}


def alias(text):
    return {"pci_passthrough:alias": text}


APART = {"resources1:VGPU": "1", "resources2:VGPU": "1", "group_policy": "isolate"}


@pytest.mark.parametrize(
    ("wishes", "placed"),
    [
        ([disks(3, 500), disks(1, 0)], [True, False]),
        ([disks(3, 501), disks(2, 1000)], [False, True]),
        ([disks(1, 100), disks(1, 100), disks(1, 2000)], [True, True, True]),
        ([{"local_disk:size_gb": "2000"}] * 2, [True, False]),
        ([disks(0, 9999)], [True]),
        ([vgpus(4), vgpus(3)], [False, True]),
        ([vgpus(2, "small")] * 3, [True, True, False]),
        ([vgpus(1, "small"), vgpus(2, "small"), vgpus(3)], [True, True, True]),
        ([vgpus(1, "other")], [False]),
        ([APART | {"vgpu:type": "big"}, APART | {"vgpu:type": "small"}], [False, True]),
        ([APART | {"vgpu:type": "big", "group_policy": "none"}, vgpus(1, "big")], [True, False]),
        ([alias("gpu:3"), alias("gpu:2"), alias("gpu:1")], [True, False, True]),
        ([alias("gpu:3, gpu:2")], [False]),
        ([alias("a100:1")], [False]),
    ],
)
def test_pods_in_turn_take_a_hosts_devices(wishes, placed):
    assert [bool(name) for name in place(host(), *map(asking, wishes))] == placed


def test_an_alias_picks_a_model_by_its_labels():
    nodes = (node(name, labels={"product": name}, allocatable={GPU: "1"}) for name in ("A100", "T4"))
    assert feasible(engine(*nodes, pci_aliases=ALIASES), asking(alias("a100:1"))) == {"A100"}


def test_a_device_asked_for_both_ways_counts_once():
    pods = [asking(alias("gpu:2"), requests={GPU: "2"}) for _ in range(3)]
    assert place(host(), *pods) == ["a", "a", None]


def test_plain_requests_and_aliases_draw_on_the_same_devices():
    scheduler = host(pod("plain", on="a", requests={GPU: "2"}))
    assert place(scheduler, asking(alias("gpu:2"), name="aliased"), pod(requests={GPU: "1"})) == ["a", None]
    detail = refusal(scheduler, asking(alias("gpu:1")), "a")[1]
    assert detail.text == "needs 1 nvidia.com/gpu, 0 free of 4"
    assert detail.blockers == ("pod default/aliased", "pod default/plain")


SCARCE = pytest.mark.parametrize(
    "specs", [disks(2, 500), vgpus(2, "big"), alias("gpu:3"), {"hw:numa_nodes": "2", "hw:cpu_policy": "dedicated"}]
)


def greedy(specs, **fields):
    """A pod of which the host has room for one, and only because of `specs`."""
    return asking(specs, flavor="six", **fields)


def roomy(*objects):
    large = stocked("a", INVENTORY, cpu="64", allocatable={GPU: "4"})
    return engine(large, flavor("six", 6), *objects, pci_aliases=ALIASES, numa_default_nodes=0)


@SCARCE
def test_what_a_pod_claims_is_freed_with_it(specs):
    scheduler, first = roomy(), greedy(specs)
    scheduler.cluster.apply(bound(first, scheduler.place(first)))
    assert place(scheduler, greedy(specs)) == [None]
    scheduler.cluster.delete(kinds.POD, first.metadata)
    assert place(scheduler, greedy(specs)) == ["a"]


@SCARCE
def test_a_restart_finds_the_claim_though_the_flavor_is_gone(specs):
    first = asking(flavor="doomed")
    placement = roomy(flavor("doomed", 6, extraSpecs=specs)).place(first)
    assert place(roomy(bound(first, placement)), greedy(specs)) == [None]


@SCARCE
@pytest.mark.parametrize("claim", [{}, {keys.CLAIM: "{broken"}])
def test_a_pod_without_a_usable_claim_holds_what_its_spec_asks_for(specs, claim):
    assert place(roomy(greedy(specs, on="a", annotations=claim)), greedy(specs)) == [None]


@SCARCE
def test_a_resident_with_a_malformed_spec_holds_nothing(specs):
    resident = asking(dict.fromkeys(specs, "?"), on="a")
    assert place(roomy(resident), greedy(specs)) == ["a"]


def test_refusals_count_what_is_free():
    scheduler = host(asking(disks(1, 2000) | vgpus(2, "small"), name="holder", on="a"))
    disk, vgpu = (refusal(scheduler, asking(specs), "a")[1] for specs in (disks(2, 1000), vgpus(4, "small")))
    assert disk[:3] == ("needs 2 local disks of 1000Gi or more, 1 free of 2", "free 1 of them", ("pod default/holder",))
    assert vgpu.text == "needs 4 vGPUs, each lot on one GPU; its GPUs have 1, 3 free"


WISHES = [disks(1, 500), disks(1, 1000), vgpus(1), vgpus(2), APART, alias("gpu:1"), {"hw:numa_nodes": "1"}]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(WISHES), st.booleans()), max_size=10), st.randoms(use_true_random=False))
def test_books_kept_event_by_event_equal_books_rebuilt_in_any_order(steps, rng):
    scheduler, running = host(), []
    for specs, leaves in steps:
        if leaves and running:
            scheduler.cluster.delete(kinds.POD, running.pop(0).metadata)
        newcomer = asking(specs, cpu="1500m")
        if (placement := scheduler.place(newcomer)).node:
            running.append(bound(newcomer, placement) if rng.random() < 0.7 else asking(specs, cpu="1500m", on="a"))
            scheduler.cluster.release(newcomer.metadata.uid)
            scheduler.cluster.apply(running[-1])
    rng.shuffle(running)
    restarted = host(*running)
    for probe in (asking(specs, cpu="500m") for specs in WISHES):
        assert scheduler.place(probe) == restarted.place(probe)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sets(st.integers(0, 4)).map(sorted), max_size=5))
def test_matching_finds_what_trying_every_permutation_finds(options):
    ways = (list(way) for way in permutations(range(5), len(options)) if all(map(list.__contains__, options, way)))
    assert first_matching(options) == next(ways, None)

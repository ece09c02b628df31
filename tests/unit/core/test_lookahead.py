"""initialSize, held room and nominated pods."""

import pytest

from stowage.api import keys
from stowage.config import PciAlias
from tests.builders import Clock, aggregate, engine, feasible, flavor, group, node, place, pod, quota


def members(count, name="g", **more):
    return [pod(group=name, **more) for _ in range(count)]


def test_the_first_member_goes_where_the_whole_group_fits():
    world = engine(node("roomy", cpu="2", memory="64Gi"), node("wide", cpu="3"), group("g", "affinity", initialSize=3))
    assert place(world, *members(3, cpu="1")) == ["wide"] * 3


@pytest.mark.parametrize("policy", ["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"])
def test_none_starts_without_room_for_all(policy):
    world = engine(node("a", cpu="1"), node("b", cpu="1"), group("g", policy, initialSize=3))
    assert "server group g has no room for its initialSize of 3" in world.place(pod(group="g", cpu="1")).reason


def test_the_look_ahead_heeds_taints_that_an_extender_is_never_shown():
    tainted = node("b", taints=[{"key": "busy", "effect": "NoSchedule"}])
    world = engine(node("a"), tainted, group("g", "anti-affinity", initialSize=2))
    assert place(world, pod(group="g"), pod(group="g", tolerations=[{"operator": "Exists"}]))[0] is None


def test_pending_siblings_are_planned_as_they_are():
    small, large = pod(group="g", cpu="1"), pod(group="g", cpu="4")
    hosts = node("big", cpu="4", memory="64Gi"), node("little", cpu="1")
    world = engine(*hosts, group("g", "anti-affinity", initialSize=2), small, large)
    assert place(world, small, large) == ["little", "big"]


def test_a_spare_sibling_that_fits_nowhere_does_not_hold_the_group_back():
    pods = [*members(2, cpu="1"), pod(group="g", cpu="99")]
    world = engine(node("a"), group("g", "affinity", initialSize=2), *pods)
    assert place(world, *pods) == ["a", "a", None]


def test_the_one_host_with_room_is_found_among_more_than_can_be_tried():
    """Sizes come from a Flavor, so requests rule no host out."""
    hosts = [node(f"n{i}", cpu="4", memory="64Gi") for i in range(700)]
    world = engine(*hosts, node("last", cpu="6"), flavor("two", vcpus=2), group("g", "affinity", initialSize=3))
    assert place(world, pod(group="g", annotations={keys.FLAVOR: "two"})) == ["last"]


def test_the_one_host_with_enough_devices_is_found_too():
    hosts = [node(f"n{i}", memory="64Gi", allocatable={"x/gpu": 2}) for i in range(700)]
    world = engine(*hosts, node("last", allocatable={"x/gpu": 3}), group("g", "affinity", initialSize=3))
    assert place(world, pod(group="g", requests={"x/gpu": 1})) == ["last"]


@pytest.mark.parametrize(
    ("facts", "specs"),
    [
        (lambda n: {"annotations": {keys.INVENTORY: f"vgpus: [{{type: a, count: {n}}}]"}}, "resources:VGPU: 1"),
        (lambda n: {"annotations": {keys.INVENTORY: f"localDisks: {[1] * n}"}}, "local_disk:disk_num: 1"),
        (lambda n: {"allocatable": {"x.io/gpu": n}}, "pci_passthrough:alias: 'gpu:1'"),
    ],
    ids=["vGPUs", "disks", "PCI"],
)
def test_the_one_host_with_enough_to_claim_is_found_too(facts, specs):
    hosts = [*(node(f"n{i}", memory="64Gi", **facts(7)) for i in range(120)), node("last", **facts(8))]
    world = engine(*hosts, group("g", "affinity", initialSize=8), pci_aliases={"gpu": PciAlias("x.io/gpu")})
    assert place(world, pod(group="g", annotations={keys.EXTRA_SPECS: specs})) == ["last"]


def test_the_first_member_leaves_both_a_rack_and_a_feed_for_the_second():
    layout = {"a": ("1", "1", "64Gi"), "b": ("1", "2", "8Gi"), "c": ("2", "1", "8Gi")}
    hosts = [
        node(name, memory=memory, labels={"rack": rack, "feed": feed}) for name, (rack, feed, memory) in layout.items()
    ]
    feeds = group("feeds", "anti-affinity", topologyKey="feed", podSelector={"matchLabels": {keys.SERVER_GROUP: "g"}})
    world = engine(*hosts, feeds, group("g", "anti-affinity", topologyKey="rack", initialSize=2))
    assert set(place(world, *members(2))) == {"b", "c"}


def test_copies_are_other_members_under_a_member_key():
    world = engine(node("a"), group("g", "anti-affinity", initialSize=2, memberKey="vm"))
    assert place(world, pod(group="g", labels={"vm": "x"})) == [None]


def test_survivors_of_a_started_group_can_restart():
    world = engine(node("a"), group("g", "anti-affinity", initialSize=3, started=True))
    assert place(world, pod(group="g")) == ["a"]


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def holding(clock):
    """One of three members is placed, and the other two CPUs are held."""
    world = engine(node("a", cpu="3"), group("g", "affinity", initialSize=3), clock=clock)
    assert place(world, pod("first", group="g", cpu="1")) == ["a"]
    return world


def test_held_room_is_for_members_only(holding):
    assert "HeldRoom" in holding.place(pod(cpu="1")).reason
    assert place(holding, *members(2, cpu="1")) == ["a", "a"]


def test_held_room_yields_to_higher_priority(holding):
    assert place(holding, pod(cpu="1", priority=1)) == ["a"]


def test_held_room_runs_out(holding, clock):
    clock.now += 119
    assert feasible(holding, pod(cpu="1")) == set()
    clock.now += 2
    assert feasible(holding, pod(cpu="1")) == {"a"}


def test_held_room_goes_with_the_first_members_reservation(holding):
    holding.cluster.release("uid-default-first")
    assert feasible(holding, pod(cpu="3")) == {"a"}


def test_held_room_outlasts_a_second_reservation_of_the_first_member(holding, clock):
    """As when its volume took a while, and a sibling was placed meanwhile."""
    assert place(holding, pod(group="g", cpu="1")) == ["a"]
    clock.now += 100
    assert holding.reserve(pod("first", group="g", cpu="1"), "a").node == "a"
    clock.now += 100
    assert feasible(holding, pod(cpu="1")) == set()


def test_held_room_survives_a_restart(holding, clock):
    claim = holding.cluster.pods.by_uid["uid-default-first"].claim
    bound = pod("first", on="a", group="g", cpu="1", annotations={keys.CLAIM: claim.encode()})
    assert (
        feasible(engine(node("a", cpu="3"), group("g", "affinity", initialSize=3), bound, clock=clock), pod(cpu="1"))
        == set()
    )


def test_held_room_holds_requests_under_overcommit():
    hosts = node("a", cpu="2"), aggregate("dev", "a", metadata={"cpu_allocation_ratio": "4"})
    world = engine(*hosts, group("g", "affinity", initialSize=2))
    assert place(world, pod(group="g", cpu="1"), pod(cpu="1"), pod(group="g", cpu="1")) == ["a", None, "a"]


def test_a_member_to_come_satisfies_no_affinity():
    world = engine(node("a"), node("b"), group("g", "anti-affinity", initialSize=2))
    (first,) = place(world, pod(group="g"))
    term = {"topologyKey": keys.HOSTNAME, "labelSelector": {"matchLabels": {keys.SERVER_GROUP: "g"}}}
    follower = pod(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    assert feasible(world, follower) == {first}


def test_of_two_groups_that_compete_one_starts_whole():
    world = engine(node("a", cpu="4"), group("g", "affinity", initialSize=3), group("h", "affinity", initialSize=3))
    pods = [pod(group=name, cpu="1") for name in "ghghgh"]
    assert place(world, *pods) == ["a", None] * 3


def test_a_namespace_holds_only_so_much():
    groups = [group("g", "affinity", initialSize=3), group("h", "affinity", initialSize=3)]
    world = engine(node("a"), *groups, group("g", "affinity", "other", initialSize=3), max_held_per_namespace=3)
    assert place(world, pod(group="g"), pod(group="h"), pod(group="g", namespace="other")) == ["a", None, "a"]
    assert place(world, *members(2), pod(group="h")) == ["a"] * 3


@pytest.mark.parametrize(("priority", "hosts"), [(5, {"b"}), (6, {"a", "b"})])
def test_a_nominated_pod_counts_for_those_of_no_higher_priority(priority, hosts):
    nominee = pod(group="g", priority=5, status={"nominatedNodeName": "a"})
    world = engine(node("a"), node("b"), group("g", "anti-affinity"), nominee)
    assert feasible(world, pod(group="g", priority=priority)) == hosts
    assert feasible(world, nominee) == {"a", "b"}


def test_held_room_that_a_higher_priority_has_overdrawn_does_not_displace_a_reservation():
    world = engine(node("a"), node("b"), quota("all", instances=2), pod(status={"nominatedNodeName": "b"}))
    reserved = pod()
    assert world.reserve(reserved, "a").node == "a"
    assert place(world, pod(), pod(priority=5), pod(priority=5)).count(None) == 2

    assert feasible(world, reserved) == {"a"}
    assert [world.reserve(reserved, name).node for name in "ba"] == [None, "a"]


def test_victims_are_left_out_of_one_check_only():
    victim, preemptor = pod(on="a", group="g"), pod(group="g")
    world = engine(node("a"), group("g", "anti-affinity"), victim)
    with world.cluster.snapshot(without=[victim.metadata.uid]):
        assert world.check(preemptor).feasible.any()
    assert not world.check(preemptor).feasible.any()

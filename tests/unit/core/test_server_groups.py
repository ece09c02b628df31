from collections import Counter

import pytest

from stowage.api import keys, kinds
from tests.builders import aggregate, engine, feasible, flavor, group, node, place, pod


def racks(*objects, **config):
    layout = {"a1": "a", "a2": "a", "b1": "b", "b2": "b"}
    return engine(
        *(node(name, labels={"rack": rack}) for name, rack in layout.items()), node("bare"), *objects, **config
    )


def test_max_per_domain_counts_the_whole_rack():
    world = racks(group("g", "anti-affinity", topologyKey="rack", maxPerDomain=2))
    nodes = place(world, *(pod(group="g") for _ in range(5)))
    assert Counter(name and name[0] for name in nodes) == {"a": 2, "b": 2, None: 1}


@pytest.mark.parametrize("policy", ["affinity", "anti-affinity"])
def test_a_hard_policy_refuses_a_node_without_the_label(policy):
    assert "bare" not in feasible(racks(group("g", policy, topologyKey="rack")), pod(group="g"))


@pytest.mark.parametrize("policy", ["soft-affinity", "soft-anti-affinity"])
def test_a_soft_policy_puts_a_node_without_the_label_last(policy):
    world = racks(group("g", policy, topologyKey="rack"), pod(on="a1", group="g"))
    assert world.decide(pod(group="g")).feasible_names()[-1] == "bare"


def test_members_by_selector_count_whoever_placed_them():
    world = racks(
        group("g", "anti-affinity", topologyKey="rack", podSelector={"matchLabels": {"app": "db"}}),
        pod(on="a1", labels={"app": "db"}, schedulerName="default-scheduler"),
        pod(on="b1", labels={"app": "db"}, namespace="other"),
    )
    assert feasible(world, pod(group="g")) == {"b1", "b2"}


def test_all_of_a_pods_groups_apply():
    selector = {"matchLabels": {"app": "db"}}
    world = racks(
        group("rack", "affinity", topologyKey="rack", podSelector=selector),
        group("hosts", "anti-affinity", podSelector=selector),
        pod(on="a1", labels={"app": "db"}),
    )
    assert feasible(world, pod(labels={"app": "db"})) == {"a2"}


def test_each_revision_counts_on_its_own():
    world = racks(
        group("g", "anti-affinity", topologyKey="rack", matchLabelKeys=["hash"]),
        pod(on="a1", group="g", labels={"hash": "old"}),
        pod(on="b1", group="g", labels={"hash": "new"}),
    )
    assert feasible(world, pod(group="g", labels={"hash": "new"})) == {"a1", "a2"}
    assert len(feasible(world, pod(group="g"))) == 4


def test_pods_of_one_member_key_are_one_member():
    world = racks(
        group("g", "anti-affinity", topologyKey="rack", memberKey="vm", maxPerDomain=2),
        *(
            pod(on=name, group="g", labels={"vm": vm})
            for name, vm in [("a1", "x"), ("a2", "x"), ("b1", "y"), ("b2", "z")]
        ),
    )
    assert feasible(world, pod(group="g", labels={"vm": "new"})) == {"a1", "a2"}
    assert feasible(world, pod(group="g", labels={"vm": "y"})) == {"a1", "a2", "b1", "b2"}


def test_a_migrating_member_does_not_split_an_affinity_group():
    placed = [pod(on=name, group="g", labels={"vm": vm}) for name, vm in [("a1", "x"), ("b1", "x"), ("a1", "y")]]
    world = racks(group("g", "affinity", topologyKey="rack", memberKey="vm"), *placed)
    assert feasible(world, pod(group="g", labels={"vm": "z"})) == {"a1", "a2"}


def test_zones_come_from_the_aggregate_then_the_label_then_the_default():
    world = engine(
        node("by-aggregate", labels={keys.ZONE: "east"}),
        node("by-label", labels={keys.ZONE: "east"}),
        node("by-default"),
        aggregate("newer", "by-aggregate", availabilityZone="north", created="2026-02-01T00:00:00Z"),
        aggregate("older", "by-aggregate", availabilityZone="west"),
    )
    assert [host.domain(keys.AVAILABILITY_ZONE) for host in world.cluster.hosts] == ["west", "east", "nova"]


def test_a_group_reads_an_aggregates_labels_before_the_operator_writes_them():
    world = engine(
        node("a"), node("b"), aggregate("r", "a", nodeLabels={"rack": "1"}), group("g", "affinity", topologyKey="rack")
    )
    assert feasible(world, pod(group="g")) == {"a"}


def test_an_aggregate_does_not_select_by_labels_that_stowage_wrote():
    written = node("written", labels={"tier": "gold"}, annotations={keys.MANAGED_LABELS: "tier"})
    world = engine(
        written, node("own", labels={"tier": "gold"}), aggregate("gold", nodeSelector={"matchLabels": {"tier": "gold"}})
    )
    assert world.cluster.members("gold") == {"own"}


def test_a_pod_never_conflicts_with_its_own_reservation():
    world, member = engine(node("a", cpu="1"), group("g", "anti-affinity")), pod(group="g", cpu="1")
    assert place(world, member, member, pod(group="g")) == ["a", "a", None]


@pytest.mark.parametrize(
    ("asks", "reason"),
    [
        ({"group": "missing"}, "ServerGroup 'missing' does not exist in namespace default"),
        ({"annotations": {keys.FLAVOR: "missing"}}, "Flavor 'missing' does not exist"),
        ({"annotations": {keys.AGGREGATE: "missing"}}, "HostAggregate 'missing' does not exist"),
        ({"annotations": {keys.EXTRA_SPECS: "{a: [b"}}, "stowage.dev/extra-specs is malformed: it is neither YAML nor"),
        ({"annotations": {keys.EXTRA_SPECS: "a=b"}}, "it must be a map"),
        ({"annotations": {keys.EXTRA_SPECS: "a: &x b\nc: *x"}}, "alias"),
        ({"annotations": {keys.IMAGE_PROPERTIES: "[" * 100}}, "nests too deeply"),
        ({"annotations": {keys.SAME_HOST: "a b"}}, "separate names with commas"),
        ({"annotations": {keys.AVAILABILITY_ZONE: " "}}, "it is empty"),
        ({"cpu": "lots"}, "'lots' is not a quantity"),
    ],
)
def test_rules_fail_closed_and_say_why(asks, reason):
    world = engine(node("a"))
    assert reason in world.place(pod(**asks)).reason
    assert place(world, pod()) == ["a"]


@pytest.mark.parametrize(
    ("asks", "needed"),
    [
        ({"group": "g"}, "ServerGroupAntiAffinityFilter"),
        ({"annotations": {keys.AVAILABILITY_ZONE: "nova"}}, "AvailabilityZoneFilter"),
        ({"annotations": {keys.DIFFERENT_HOST: "x"}}, "DifferentHostFilter"),
        ({"annotations": {keys.IGNORE_HOSTS: "x"}}, "RetryFilter"),
        ({"annotations": {keys.BUILD_NEAR_HOST_IP: "192.0.2.1"}}, "SimpleCIDRAffinityFilter"),
    ],
)
def test_a_rule_whose_filter_is_disabled_is_not_ignored(asks, needed):
    reason = engine(node("a"), group("g", "anti-affinity"), enabled_filters=()).place(pod(**asks)).reason
    assert reason.startswith(needed) and reason.endswith("which is not enabled")


def test_a_daemon_sets_pod_reaches_a_node_that_is_not_ready():
    world = engine(node("new", ready=False))
    assert place(world, pod(), pod(owner="cni", owner_kind="DaemonSet", group="missing")) == [None, "new"]


def test_a_claim_keeps_its_size_when_the_flavor_is_deleted():
    large = flavor("large", vcpus=3)
    world = engine(node("a", cpu="4"), large)
    assert place(world, pod(annotations={keys.FLAVOR: "large"})) == ["a"]
    world.cluster.delete(kinds.FLAVOR, large.metadata)
    assert place(world, pod(cpu="2"), pod(cpu="1")) == [None, "a"]


@pytest.mark.parametrize(
    "change",
    [
        pod(on="a", group="g"),
        pod(group="g", status={"nominatedNodeName": "a"}),
        node("a", unschedulable=True),
        group("g", "anti-affinity", topologyKey="rack"),
        aggregate("closed", "a", isolated=True),
    ],
    ids=["pod", "nomination", "node", "group", "aggregate"],
)
def test_a_change_between_filter_and_bind_is_seen(change):
    world, member = engine(node("a"), group("g", "anti-affinity")), pod(group="g")
    assert feasible(world, member) == {"a"}
    world.cluster.apply(change)
    assert world.reserve(member, "a").node is None

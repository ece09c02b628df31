import pytest

from stowage.api import keys
from stowage.api.keys import BUILD_NEAR_HOST_IP, CIDR
from stowage.api.objects import NodeAddress, NodeCondition
from tests.builders import aggregate, engine, feasible, flavor, node, place, pod
from tests.unit.filters.helpers import asking, pending_reason, refusal

NOT_READY = "node.kubernetes.io/not-ready"


@pytest.mark.parametrize(
    ("zone", "default", "expected"),
    [
        (None, None, {"a", "b", "c"}),
        ("gd01", None, {"a"}),
        ("east", None, {"b"}),
        ("nova", None, {"c"}),
        ("nowhere", None, set()),
        (None, "east", {"b"}),
        ("gd01", "east", {"a"}),
    ],
)
def test_a_zone_comes_from_the_aggregate_then_the_label_then_the_default(zone, default, expected):
    nodes = node("a", labels={keys.ZONE: "east"}), node("b", labels={keys.ZONE: "east"}), node("c")
    scheduler = engine(*nodes, aggregate("g", "a", availabilityZone="gd01"), default_schedule_zone=default)
    assert feasible(scheduler, pod(annotations=zone and {keys.AVAILABILITY_ZONE: zone})) == expected


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        ({"key": "other", "operator": "Exists"}, {"up"}),
        ({"key": NOT_READY, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}, {"up"}),
        ({"key": NOT_READY, "operator": "Exists", "effect": "NoExecute"}, {"up", "down"}),
        ({"key": "node.kubernetes.io/unreachable", "operator": "Exists"}, {"up", "lost"}),
        ({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}, {"up", "cordoned"}),
        ({"operator": "Exists"}, {"up", "down", "lost", "cordoned"}),
    ],
)
def test_a_host_out_of_service_takes_only_pods_that_tolerate_it_for_good(toleration, expected):
    lost = node("lost")
    lost.status.conditions = (NodeCondition("Ready", "Unknown"),)
    scheduler = engine(node("up"), node("down", ready=False), node("cordoned", unschedulable=True), lost)
    assert feasible(scheduler, pod(tolerations=[toleration])) == expected


@pytest.mark.parametrize(
    ("hints", "expected"),
    [
        ({keys.SAME_HOST: "web"}, {"a"}),
        ({keys.SAME_HOST: "web, db, gone"}, {"a", "b"}),
        ({keys.SAME_HOST: "gone"}, set()),
        ({keys.SAME_HOST: "stranger"}, set()),
        ({keys.DIFFERENT_HOST: "web,gone,stranger"}, {"b", "c"}),
        ({keys.SAME_HOST: "web,db", keys.DIFFERENT_HOST: "db"}, {"a"}),
        ({keys.IGNORE_HOSTS: "A, gone"}, {"b", "c"}),
        ({keys.IGNORE_HOSTS: "a,b,c"}, set()),
    ],
)
def test_hints(hints, expected):
    pods = pod("web", on="a"), pod("db", on="b"), pod("stranger", on="c", namespace="other")
    assert feasible(engine(node("a"), node("b"), node("c"), *pods), pod(annotations=hints)) == expected


@pytest.mark.parametrize(
    ("hints", "expected"),
    [
        ({}, {"10.0.0.9", "10.0.1.9", "fd00::9"}),
        ({BUILD_NEAR_HOST_IP: "10.0.1.1"}, {"10.0.1.9"}),
        ({BUILD_NEAR_HOST_IP: "10.0.1.1", CIDR: "/16"}, {"10.0.0.9", "10.0.1.9"}),
        ({BUILD_NEAR_HOST_IP: "fd00::1", CIDR: "64"}, {"fd00::9"}),
        ({BUILD_NEAR_HOST_IP: "10.0.1"}, set()),
    ],
)
def test_a_subnet_hint(hints, expected):
    nodes = [node(address) for address in ("10.0.0.9", "10.0.1.9", "fd00::9")]
    for each in nodes:
        each.status.addresses = (NodeAddress("InternalIP", each.metadata.name),)
    assert feasible(engine(*nodes, enabled_filters=("SimpleCIDRAffinityFilter",)), pod(annotations=hints)) == expected


@pytest.mark.parametrize(
    ("name", "configured", "metadata", "expected"),
    [
        ("NumInstancesFilter", {}, {}, 5),
        ("NumInstancesFilter", {"max_instances_per_host": 3}, {}, 2),
        ("NumInstancesFilter", {"max_instances_per_host": 3}, {"max_instances_per_host": "4"}, 3),
        ("AggregateNumInstancesFilter", {}, {"max_instances_per_host": "2"}, 1),
        ("AggregateNumInstancesFilter", {"max_instances_per_host": 3}, {"max_instances_per_host": "5.0"}, 2),
        ("IoOpsFilter", {"max_io_ops_per_host": 2}, {"max_io_ops_per_host": "4"}, 2),
        ("AggregateIoOpsFilter", {"max_io_ops_per_host": 2}, {"max_io_ops_per_host": "4"}, 4),
        ("AggregateIoOpsFilter", {}, {"max_io_ops_per_host": "0"}, 0),
        ("AllHostsFilter", {"max_instances_per_host": 1}, {}, 5),
    ],
)
def test_how_many_of_five_join_a_running_pod_and_a_daemon(name, configured, metadata, expected):
    residents = pod(on="a"), pod(on="a", owner="agent", owner_kind="DaemonSet", status={"phase": "Pending"})
    objects = node("a"), aggregate("g", "a", metadata=metadata), *residents
    scheduler = engine(*objects, enabled_filters=(name,), **configured)
    assert place(scheduler, *(pod() for _ in range(5))).count("a") == expected


@pytest.mark.parametrize(
    ("image", "restrict", "expected"),
    [("vault:1", True, {"a"}), ("web", True, {"b"}), ("vault:1", False, {"a"}), ("web", False, {"a", "b"})],
)
def test_isolated_images_and_hosts(image, restrict, expected):
    options = {"isolated_hosts": ("a",), "isolated_images": ("vault:*",), "enabled_filters": ("IsolatedHostsFilter",)}
    scheduler = engine(node("a"), node("b"), restrict_isolated_hosts_to_isolated_images=restrict, **options)
    assert feasible(scheduler, pod(image=image)) == expected


@pytest.mark.parametrize(
    ("name", "metadata", "wish", "admitted"),
    [
        ("AggregateTypeAffinityFilter", {"instance_type": "small, large"}, {"flavor": "large"}, True),
        ("AggregateTypeAffinityFilter", {"instance_type": "small"}, {"flavor": "large"}, False),
        ("AggregateTypeAffinityFilter", {"instance_type": "small,"}, {}, False),
        ("AggregateImagePropertiesIsolation", {"os_distro": "rhel,windows"}, {"image": {"os_distro": "rhel"}}, True),
        ("AggregateImagePropertiesIsolation", {"os_distro": "windows"}, {"image": {"os_distro": "rhel"}}, False),
        ("AggregateImagePropertiesIsolation", {"os_distro": "windows"}, {}, True),
        ("AggregateImagePropertiesIsolation", {"colour": "red"}, {"image": {"colour": "blue"}}, True),
        ("AggregateMultiTenancyIsolation", {"filter_tenant_id2": "bank"}, {"namespace": "bank"}, True),
        ("AggregateMultiTenancyIsolation", {"filter_tenant_id2": "bank"}, {}, False),
    ],
)
def test_an_aggregate_limits_what_runs_on_it(name, metadata, wish, admitted):
    objects = node("in"), node("out"), flavor("large"), aggregate("g", "in", metadata=metadata)
    scheduler = engine(*objects, enabled_filters=(name, "DedicatedCloudFilter"))
    assert "out" in feasible(scheduler, asking(**wish))
    if admitted:
        assert "in" in feasible(scheduler, asking(**wish))
    else:
        assert refusal(scheduler, asking(**wish), "in")[0].startswith(name)


def test_a_pod_that_names_a_missing_neighbour_is_told_so():
    scheduler, follower = engine(node("a")), pod(annotations={keys.SAME_HOST: "db"})
    assert "SameHostFilter: the host runs none of the pods" in pending_reason(scheduler, follower)
    assert refusal(scheduler, follower, "a")[1].text == "none of db is placed in namespace default"

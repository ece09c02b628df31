import pytest

from stowage.api import keys
from tests.builders import aggregate, engine, feasible, node, pod
from tests.unit.filters.helpers import refusal

DAEMON = {"owner": "agent", "owner_kind": "DaemonSet"}


def naming(name):
    return {"annotations": {keys.AGGREGATE: name}}


def cloud(**config):
    return engine(
        *map(node, ("open", "bank", "shop", "lab", "dev")),
        aggregate("bank", "bank", dedicated={"namespaces": ["bank"]}),
        aggregate("shop", "shop", dedicated={"namespaces": ["shop"], "confine": True}),
        aggregate("lab", "lab", metadata={"filter_tenant_id": "lab, school"}),
        aggregate("dev", "dev", isolated=True),
        **config,
    )


@pytest.mark.parametrize(
    ("wish", "expected"),
    [
        ({}, {"open"}),
        ({"namespace": "bank"}, {"open", "bank"}),
        ({"namespace": "shop"}, {"shop"}),
        ({"namespace": "school"}, {"open", "lab"}),
        (naming("dev"), {"dev"}),
        (naming("bank"), set()),
        ({"namespace": "bank", **naming("bank")}, {"bank"}),
        ({"namespace": "shop", **naming("dev")}, set()),
        ({"namespace": "kube-system"}, {"open"}),
        (DAEMON, {"open"}),
        ({**DAEMON, **naming("dev")}, {"open", "dev"}),
        ({"namespace": "kube-system", **DAEMON}, {"open", "bank", "shop", "lab", "dev"}),
    ],
)
def test_who_may_go_where(wish, expected):
    assert feasible(cloud(enabled_filters=()), pod(**wish)) == expected


@pytest.mark.parametrize(
    ("option", "namespace", "expected"),
    [
        ("limit_tenants_to_placement_aggregate", "lab", {"lab"}),
        ("limit_tenants_to_placement_aggregate", "default", {"open"}),
        ("placement_aggregate_required_for_tenants", "default", set()),
        ("placement_aggregate_required_for_tenants", "bank", {"bank"}),
        ("placement_aggregate_required_for_tenants", "kube-system", {"open"}),
    ],
)
def test_novas_tenant_options(option, namespace, expected):
    assert feasible(cloud(**{option: True}), pod(namespace=namespace)) == expected


@pytest.mark.parametrize(
    ("first", "second", "admitted"),
    [
        ({"metadata": {"filter_tenant_id": "x"}}, {"metadata": {"filter_tenant_id": "y"}}, {"x", "y"}),
        ({"dedicated": {"namespaces": ["x", "y"]}}, {"dedicated": {"namespaces": ["y", "z"]}}, {"y"}),
        ({"dedicated": {"namespaces": ["x"]}}, {"metadata": {"filter_tenant_id": "y"}}, {"x"}),
        ({"dedicated": {"namespaces": ["x"]}, "metadata": {"filter_tenant_id": "y"}}, {}, {"x", "y"}),
        ({"dedicated": {"namespaces": []}}, {}, set()),
    ],
)
def test_a_host_in_two_aggregates(first, second, admitted):
    scheduler = engine(node("a"), aggregate("one", "a", **first), aggregate("two", "a", **second))
    assert {namespace for namespace in "xyz" if feasible(scheduler, pod(namespace=namespace))} == admitted


def test_a_namespace_stays_confined_while_its_aggregate_has_no_hosts():
    scheduler = engine(node("a"), aggregate("shop", "gone", dedicated={"namespaces": ["shop"], "confine": True}))
    assert feasible(scheduler, pod(namespace="shop")) == set()


def test_the_reason_on_a_strangers_pod_names_no_tenant():
    message, detail = refusal(cloud(), pod(), "bank")
    assert message == "DedicatedCloudFilter: the host is dedicated to other namespaces"
    assert (detail.text, detail.blockers) == ("aggregate bank is dedicated to bank", ("aggregate bank",))

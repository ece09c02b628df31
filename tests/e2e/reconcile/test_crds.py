"""What the API server makes of the CRDs. Nothing is stored unless a test says so, so they share one cluster."""

import json

import pytest

from stowage_cli.sandbox import ApiError
from tests.e2e.harness import aggregate, flavor, group
from tests.e2e.harness.builders import STOWAGE


def profile(**spec):
    return {"apiVersion": STOWAGE, "kind": "ImageProfile", "metadata": {"name": "p"}, "spec": spec}


def rule(operator, *values):
    return {"matchExpressions": [{"key": "app", "operator": operator, "values": values}]}


def dry_run(cluster, obj):
    scope = "namespaces/default/" if obj["kind"] == "ServerGroup" else ""
    path = f"/apis/{STOWAGE}/{scope}{obj['kind'].lower()}s"
    return cluster.api.request("POST", path, obj, query={"dryRun": "All", "fieldValidation": "Strict"})


REFUSED = [
    (group("g", "antiaffinity"), "supported values"),
    (group("g" * 64, "affinity"), "at most 63 characters"),
    (group("g", "affinity", maxPerDomain=2), "only to the anti-affinity policy"),
    (group("g", "soft-anti-affinity", maxPerDomain=2), "only to the anti-affinity policy"),
    (group("g", "anti-affinity", maxPerDomain=0), "greater than or equal to 1"),
    (group("g", "affinity", initialSize=0), "greater than or equal to 1"),
    (group("g", "affinity", topologyKey=""), "spec.topologyKey"),
    (group("g", "affinity", memberKey="a b"), "spec.memberKey"),
    (group("g", "affinity", matchLabelKeys=["a", "a"]), "Duplicate value"),
    (group("g", "affinity", podSelector={}), "empty selector"),
    (group("g", "affinity", podSelector={"matchLabels": {}, "matchExpressions": []}), "empty selector"),
    (group("g", "affinity", podSelector={"matchLabels": {"a b": "c"}}), "valid label key"),
    (group("g", "affinity", podSelector=rule("In")), "need values"),
    (group("g", "affinity", podSelector=rule("Exists", "db")), "take none"),
    (aggregate("a" * 64), "at most 63 characters"),
    (aggregate("a", nodeSelector={}), "empty selector"),
    (aggregate("a", hosts=["Compute01"]), "spec.hosts[0]"),
    (aggregate("a", availabilityZone="east coast"), "spec.availabilityZone"),
    (aggregate("a", availabilityZone="east", metadata={"availability_zone": "west"}), "contradicts"),
    (aggregate("a", metadata={"availability_zone": "east coast"}), "valid label value"),
    (aggregate("a", metadata={"cpu_allocation_ratio": "four"}), "number above 0"),
    (aggregate("a", metadata={"ram_allocation_ratio": "0.0"}), "number above 0"),
    (aggregate("a", metadata={"max_instances_per_host": "5.0"}), "whole number"),
    (aggregate("a", metadata={"size_from": "limit"}), "requests or limits"),
    (aggregate("a", nodeLabels={"a b": "c"}), "valid label key"),
    (aggregate("a", nodeLabels={"a": "b c"}), "spec.nodeLabels.a"),
    (aggregate("a", nodeLabels={"aggregate.stowage.dev/b": "true"}), "reserved"),
    (aggregate("a", nodeLabels={"bank.group.stowage.dev/db": "true"}), "reserved"),
    (aggregate("a", taints=[{"key": "pool", "effect": "NoExecute"}]), "supported values"),
    (aggregate("a", taints=[{"key": "pool", "effect": "NoSchedule"}] * 2), "Duplicate value"),
    (aggregate("a", dedicated={"namespaces": []}), "at least 1 items"),
    (aggregate("a", inventory={"localDisks": ["960GB"]}), "localDisks[0]"),
    (aggregate("a", inventory={"numa": [{"cpus": 4, "memory": "8Gi", "dedicatedCpus": 5}]}), "cannot be more"),
    (aggregate("a", inventory={"numa": [{"cpus": 4, "memory": "8Gi", "hugepages": {"2M": 1}}]}), "like 2Mi"),
    (flavor("f", 0, "1Gi"), "greater than or equal to 1"),
    (flavor("f", 2**32, "1Gi"), "spec.vcpus"),
    (flavor("f", 1, 4096), "a bare number means bytes"),
    (flavor("f", 1, "4096"), "a bare number means bytes"),
    (flavor("f", 1, "1Gi", disk=-1), "spec.disk"),
    (profile(images=[]), "at least 1 items"),
]

ACCEPTED = [
    group(
        "g" * 63,
        "anti-affinity",
        topologyKey="stowage.dev/availability-zone",
        maxPerDomain=3,
        podSelector={"matchLabels": {"app.kubernetes.io/name": "db"}, **rule("NotIn", "web")},
        initialSize=3,
        matchLabelKeys=["pod-template-hash"],
        memberKey="cnpg.io/instanceName",
    ),
    aggregate(
        "everything",
        hosts=[f"compute{number}.example.com" for number in range(5000)],
        nodeSelector=rule("Exists"),
        availabilityZone="gd01",
        metadata={"cpu_allocation_ratio": "4.0", "size_from": "limits", "trait:CUSTOM_GOLD": "required"},
        nodeLabels={"zone": "1", "node-role.kubernetes.io/db": ""},
        taints=[{"key": "pool", "value": "bank", "effect": "NoSchedule"}],
        dedicated={"namespaces": ["bank"], "confine": True},
        isolated=True,
        inventory={
            "capabilities": {"cpu_info": {"vendor": "Intel", "features": ["avx2"]}},
            "traits": ["CUSTOM_GOLD"],
            "numa": [{"cpus": 16, "memory": "64Gi", "dedicatedCpus": 8, "hugepages": {"2Mi": 1024}}] * 2,
            "localDisks": ["960Gi", "960Gi"],
            "vgpus": [{"type": "nvidia-35", "count": 8}] * 2,
        },
    ),
    flavor("m1.small", 2, "4Gi", disk="20Gi", extraSpecs={"hw:numa_nodes": "2"}),
    profile(images=["registry.example.com/legacy/*"], properties={"hw_architecture": "x86_64"}),
]


@pytest.mark.parametrize(("obj", "cause"), REFUSED, ids=[f"{obj['kind']}: {cause}" for obj, cause in REFUSED])
def test_a_bad_resource_is_refused_with_its_cause(shared_cluster, obj, cause):
    with pytest.raises(ApiError) as refusal:
        dry_run(shared_cluster, obj)
    assert refusal.value.status == 422
    assert cause in str(refusal.value)


@pytest.mark.parametrize("obj", ACCEPTED, ids=lambda obj: obj["kind"])
def test_every_field_is_kept(shared_cluster, obj):
    assert dry_run(shared_cluster, obj)["spec"] == json.loads(json.dumps(obj["spec"]))


def test_the_topology_key_defaults_to_the_host(shared_cluster):
    assert dry_run(shared_cluster, group("g", "affinity"))["spec"]["topologyKey"] == "kubernetes.io/hostname"


def test_a_flavors_sizes_are_immutable_and_its_extra_specs_are_not(cluster):
    cluster.create(flavor("with-disk", 1, "1Gi", disk="1Gi"), flavor("without", 1, "1Gi"))
    changes = [{"vcpus": 2}, {"ram": "2Gi"}, {"disk": "2Gi"}, {"disk": None}]

    for name, spec in [*(("with-disk", each) for each in changes), ("without", {"disk": "1Gi"})]:
        with pytest.raises(ApiError, match="immutable"):
            cluster.api.patch("Flavor", name, {"spec": spec})
    assert cluster.api.patch("Flavor", "without", {"spec": {"extraSpecs": {"a": "b"}}})["spec"]["extraSpecs"]


def test_kubectl_lists_the_category_and_the_short_names_with_their_columns(cluster):
    cluster.create(group("db", "affinity"), aggregate("a", availabilityZone="east"), flavor("f", 2, "4Gi"))
    cluster.create(profile(images=["*"], properties={"hw_architecture": "aarch64"}))

    by_category, by_short_name = (cluster.kubectl("get", what).stdout for what in ("stowage", "sg,hagg,flv,imgp"))

    for shown in (by_category, by_short_name):
        assert {"POLICY", "affinity", "ZONE", "east", "RAM", "4Gi", "ARCHITECTURE", "aarch64"} <= set(shown.split())

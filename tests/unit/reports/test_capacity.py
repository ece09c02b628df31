"""`stowage capacity`, run on manifests."""

import pytest

from tests.e2e.harness import aggregate, deployment, flavor, group, node, pod, stateful_set
from tests.unit.reports.support import lines, owned, placements, report, required, stowage

HOSTNAME = "kubernetes.io/hostname"
NODES = [node(f"{rack}{n}", cpu=8, memory="16Gi", labels={"rack": rack}) for rack in "ab" for n in (1, 2)]
FLAVORS = [flavor("cpu", 3, "1Gi"), flavor("ram", 1, "5Gi")]


def shapes(*arguments, given):
    return {each["name"]: each for each in report("capacity", *arguments, given=given)["shapes"]}


def fits(*arguments, given):
    return {name: each["fits"] for name, each in shapes(*arguments, given=given).items()}


def quota(**spec):
    metadata = {"name": "cap", "namespace": "default"}
    return {"apiVersion": "stowage.dev/v1alpha1", "kind": "PlacementQuota", "metadata": metadata, "spec": spec}


def local_volume(name, host, claim=None):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [host]}]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "local",
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    spec |= {"claimRef": {"namespace": "default", "name": claim}} if claim else {}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def volume_claim(name, **spec):
    wanted = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local", "resources": {"requests": {"storage": 1}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": wanted | spec}


def test_each_flavor_is_counted_as_if_alone_with_what_runs_out():
    result = stowage("capacity", "--by", "rack", given=[*NODES, *FLAVORS, pod("busy", cpu=6, nodeName="a1")])
    assert result.exit_code == 0
    assert lines(result) == [
        "Room for more pods of namespace default on 4 nodes, each shape as if alone.",
        "",
        "SHAPE FITS LIMITED BY",
        "cpu 6 AggregateCoreFilter: not enough free CPU",
        "ram 11 AggregateRamFilter: not enough free memory",
        "",
        "By rack",
        "cpu a: 2, b: 4",
        "ram a: 5, b: 6",
    ]


def test_domains_add_up_with_the_nodes_that_lack_the_label():
    found = shapes("--flavor", "cpu", "--by", "rack", given=[*NODES, node("lone"), *FLAVORS])
    assert {name: (each["fits"], each["domains"]) for name, each in found.items()} == {
        "cpu": (10, {"a": 4, "b": 4, "<none>": 2})
    }


def test_hosts_that_a_flavor_could_never_use_are_not_what_runs_out():
    bank = aggregate("bank", hosts=["a1", "a2", "b1"], dedicated={"namespaces": ["bank"]})
    found = shapes(given=[*NODES, *FLAVORS, bank])["cpu"]
    assert (found["fits"], found["limitedBy"]) == (2, "AggregateCoreFilter: not enough free CPU")


def test_a_broken_or_private_flavor_has_no_room_and_does_not_stop_the_others():
    odd = flavor("broken", 1, "1Gi", extraSpecs={"hw:numa_nodes": "x"}), flavor("own", 4, "1Gi", namespaces=["bank"])
    found = shapes(given=[*NODES, *FLAVORS, *odd])
    assert {name: each["fits"] for name, each in found.items()} == {"broken": 0, "cpu": 8, "own": 0, "ram": 12}
    assert "hw:numa_nodes" in found["broken"]["limitedBy"]
    assert "closed to namespace default" in found["own"]["limitedBy"]
    assert fits("--flavor", "own", "-n", "bank", given=[*NODES, *odd]) == {"own": 8}


def test_a_quota_caps_the_sum_over_hosts():
    found = shapes("--by", "rack", given=[*NODES, *FLAVORS, quota(hard={"vcpus": 13})])
    assert (found["cpu"]["fits"], found["cpu"]["domains"]) == (4, {"a": 2, "b": 2})
    assert "vcpus of PlacementQuota cap" in found["cpu"]["limitedBy"]
    assert (found["ram"]["fits"], found["ram"]["limitedBy"]) == (12, "AggregateRamFilter: not enough free memory")


def test_a_running_workload_is_counted_under_its_group():
    web = deployment(pod("web", cpu=1, group="web"), 1)
    given = [*NODES, *FLAVORS, web, group("web", "anti-affinity", topologyKey="rack", maxPerDomain=3)]
    assert fits("--like", "deploy/web", given=given) == {"deploy/web": 6}
    assert fits("--like", "deploy/web", "--simulate", given=given) == {"deploy/web": 5}


def test_each_copy_of_a_stateful_pod_needs_a_volume_of_its_own():
    storage_class = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "local"},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    given = [*NODES, storage_class, *(local_volume(f"disk-{n}", host) for n, host in enumerate(["a1", "a1", "b2"]))]

    def db(replicas):
        return stateful_set(pod("db", cpu=1), replicas, volumeClaimTemplates=[volume_claim("data")])

    assert sum(map(bool, placements(given=[*given, db(5)]).values())) == 3
    assert fits("--like", "db", given=[*given, db(1)]) == {"db": 3}
    assert fits("--like", "db", "--simulate", given=[*given, db(1)]) == {"db": 2}


def test_copies_that_are_placed_one_by_one_stop_at_the_limit_and_say_so():
    given = [*NODES, deployment(pod("web", cpu=1, affinity=required("podAffinity", {"app": "web"}, "rack")), 1)]
    assert "web over 5" in lines(stowage("capacity", "--like", "web", "--max-copies", 5, given=given))
    found = shapes("--like", "web", "--max-copies", 16, given=given)["web"]
    assert (found["fits"], found["complete"]) == (16, True)


def test_a_loss_strands_pods_that_are_tied_or_too_large_and_no_daemon():
    mount = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    given = [
        *NODES,
        local_volume("disk", "a1", "data"),
        volume_claim("data", volumeName="disk") | {"status": {"phase": "Bound"}},
        owned(pod("db", nodeName="a1", volumes=mount)),
        owned(pod("agent", nodeName="a2", nodeSelector={HOSTNAME: "a2"}), "DaemonSet"),
        *(owned(pod(f"big-{host}", cpu=5, nodeName=host)) for host in ("a2", "b1", "b2")),
    ]

    def stranded(label):
        found = report("capacity", "--lose", label, given=given)["losses"]
        return {each["domain"]: each["stranded"] for each in found}

    assert stranded(HOSTNAME) == {"a1": ["default/db"], "a2": [], "b1": [], "b2": []}
    assert stranded("rack") == {"a": ["default/big-a2", "default/db"], "b": ["default/big-b2"]}
    assert stowage("capacity", "--lose", "rack", given=given).exit_code == 1


def test_a_budget_does_not_matter_to_a_death():
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "web"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    given = [*NODES, budget, owned(pod("web", labels={"app": "web"}, nodeName="a1"))]
    result = stowage("capacity", "--lose", "rack", given=given)
    assert (result.exit_code, lines(result)[0]) == (
        0,
        "No pod would be stranded by the loss of any one rack (2 domains).",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--flavor cpus", "there is no Flavor 'cpus'. Did you mean cpu?"),
        ("--like ownr", "no unfinished pod or workload named 'ownr'. Did you mean owner?"),
        ("--like agent", "its pods come with their nodes"),
        ("--by rakc", "no node has the label 'rakc'. Did you mean rack?"),
        ("--lose host", f"Did you mean {HOSTNAME}?"),
        ("--lose rack --by rack", "--lose does not go with"),
    ],
)
def test_a_wrong_name_is_an_error(arguments, message):
    given = [*NODES, *FLAVORS, owned(pod("agent", nodeName="a1"), "DaemonSet")]
    result = stowage("capacity", *arguments.split(), given=given)
    assert result.exit_code == 2
    assert message in result.stderr

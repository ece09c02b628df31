"""Volumes in simulate, explain and audit --without."""

import random

import pytest

from tests.e2e.harness import deployment, group, node, pod, stateful_set
from tests.storage import ZONE, bound, claim, ephemeral, mounting, storage_class, volume
from tests.unit.reports.support import lines, placements, report, stowage

ZONES = {"a1": "a", "a2": "a", "b1": "b"}
NODES = [node(name, labels={ZONE: zone}) for name, zone in ZONES.items()]
STORED = {"uid": "stored", "resourceVersion": "7"}
CSI = {"driver": "block.example.com", "volumeHandle": "1"}


def database(replicas, storage_class=None, **more):
    return stateful_set(pod("db", **more), replicas, volumeClaimTemplates=[claim("data", storage_class)])


def stored(manifest, **metadata):
    return manifest | {"metadata": manifest["metadata"] | STORED | metadata}


def csi(kind, name, **spec):
    return {"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def explained(*given, volumes=None):
    return report("explain", "db", given=[*NODES, *given, pod("db", volumes=volumes or mounting("data"))])


def fitting(found):
    return {each["name"] for each in found["nodes"] if each["feasible"]}


@pytest.mark.parametrize(
    ("given", "nodes"),
    [
        (bound("data", on="a2"), {"a2"}),
        (bound("data", on="a", key=ZONE), {"a1", "a2"}),
        (bound("data", labels={ZONE: "b"}), {"b1"}),
        (bound("data", labels={"failure-domain.beta.kubernetes.io/zone": "a__c"}), {"a1", "a2"}),
        (bound("data"), set(ZONES)),
        ([volume("v", on="b1"), claim("data", "", volumeName="v")], {"b1"}),
        ([volume("large", on="a1", size=9), volume("small", on="b1", size=2), claim("data", "")], {"b1"}),
        ([storage_class("c", default=True), volume("v", "c", on="a2"), claim("data")], {"a2"}),
        (
            [storage_class("c"), volume("v", "c", on="a2"), claim("other", "c", volumeName="v"), claim("data", "c")],
            set(),
        ),
        (
            [storage_class("c", "example.com/c", allowed={ZONE: ["b"]}), volume("v", "c", on="a1"), claim("data", "c")],
            {"a1", "b1"},
        ),
        (
            [
                storage_class("c", "example.com/c"),
                claim("data", "c", annotations={"volume.kubernetes.io/selected-node": "a2"}),
            ],
            {"a2"},
        ),
    ],
)
def test_a_pod_fits_only_where_its_volume_is_or_can_be(given, nodes):
    found = explained(*given)
    assert (fitting(found), found["notChecked"]) == (nodes, [])


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ([stored(claim("data", "c")), storage_class("c", "example.com/c", waits=False)], "is not bound"),
        ([stored(claim("data", ""), deletionTimestamp="2026-01-01T00:00:00Z")], "is being deleted"),
        ([stored(claim("data", "", volumeName="v")) | {"status": {"phase": "Lost"}}], "has lost its volume"),
    ],
)
def test_a_claim_that_cannot_be_used_is_named(given, fault):
    found = explained(*given)
    assert not fitting(found)
    assert f"volume claim data {fault}" in found["nodes"][0]["reason"]


def test_a_read_write_once_pod_claim_serves_one_pod():
    given = [*NODES, *bound("data", modes=["ReadWriteOncePod"]), deployment(pod("web", volumes=mounting("data")), 2)]
    assert [bool(node) for node in placements(given=given).values()] == [True, False]
    assert report("explain", "deploy/web", given=given)["nodes"][0]["failures"][0]["blockers"][0].startswith("pod ")
    assert report("audit", "--simulate", "--without", "a1", given=given)["unplaced"] == 0


@pytest.mark.parametrize("seed", range(6))
def test_no_two_claims_get_one_volume_and_each_pod_then_stays_by_its_own(seed):
    draw = random.Random(seed)
    per_pod, disks = draw.randint(1, 2), {name: draw.randint(0, 4) for name in ZONES}
    volumes = [volume(f"{name}-{n}", "disks", on=name) for name, count in disks.items() for n in range(count)]
    templates = [claim(f"data{n}", "disks") for n in range(per_pod)]
    given = [*NODES, storage_class("disks"), *volumes, stateful_set(pod("db"), 13, volumeClaimTemplates=templates)]

    placed = list(placements(given=given).values())
    assert {name: placed.count(name) for name in ZONES} == {name: count // per_pod for name, count in disks.items()}
    lost = report("audit", "--simulate", "--without", "a1", given=given)
    assert (lost["placed"], lost["unplaced"]) == (0, disks["a1"] // per_pod)


@pytest.mark.parametrize(
    ("evidence", "moves_to", "sure"),
    [
        ([storage_class("c", "rancher.io/local-path")], None, True),
        ([storage_class("c", "example.com/c"), *bound("old", "c", on="b1")], None, True),
        ([storage_class("c", "example.com/c"), *bound("old", "c", on="b", key=ZONE)], "a2", True),
        ([storage_class("c", "example.com/c", allowed={ZONE: ["a"]}), *bound("other")], "a2", True),
        ([storage_class("c", "cluster.local/nfs-subdir-external-provisioner")], "b1", True),
        ([storage_class("c", "example.com/c")], "a2", False),
    ],
)
def test_a_claim_template_pins_its_pod_as_its_class_would(evidence, moves_to, sure):
    nodes = [
        node(name, memory=size, labels={ZONE: ZONES[name]})
        for name, size in (("a1", "9Gi"), ("a2", "2Gi"), ("b1", "8Gi"))
    ]
    found = report("audit", "--simulate", "--without", "a1", given=[*nodes, *evidence, database(1, "c")])
    assert ([each["node"] for each in found["pods"]], not found["notChecked"]) == ([moves_to], sure)


def test_a_stateful_sets_pod_goes_back_to_the_claim_that_it_left():
    given = [*NODES, storage_class("c", "rancher.io/local-path"), *bound("data-db-0", "c", on="b1"), database(1, "c")]
    assert placements(given=given) == {"db-0": "b1"}


def test_a_manifest_laid_over_a_bound_claim_leaves_it_bound():
    old_volume, old_claim = bound("data", "c", on="b1")
    dump = [stored(old_volume, uid="v"), stored(old_claim)]
    again = [volume("data", "c", on="b1"), claim("data", "c"), storage_class("c"), volume("free", "c", on="a1")]
    assert fitting(explained(*dump, *again)) == {"b1"}
    assert fitting(explained(*dump, *again, claim("new", "c"), volumes=mounting("new"))) == {"a1"}


def test_an_ephemeral_volume_needs_a_volume_but_does_not_hold_its_pod():
    disks = [storage_class("c"), volume("one", "c", on="a1"), volume("two", "c", on="b1")]
    scratch = [ephemeral("tmp", "c")]
    assert fitting(explained(*disks, volumes=scratch)) == {"a1", "b1"}
    assert not fitting(explained(*disks, claim("db-tmp", "c"), volumes=scratch))
    earlier = [{"apiVersion": "v1", "kind": "Pod", "name": "db", "uid": "earlier", "controller": True}]
    assert fitting(explained(*disks, stored(claim("db-tmp", "c"), ownerReferences=earlier), volumes=scratch)) == {
        "a1",
        "b1",
    }
    moved = report("audit", "--without", "a1", given=[*NODES, *disks, pod("db", nodeName="a1", volumes=scratch)])
    assert [each["node"] for each in moved["pods"]] == ["b1"]


def test_a_pod_that_is_written_with_its_node_has_its_volume_there():
    given = [*NODES, storage_class("c", "rancher.io/local-path"), claim("data", "c")]
    result = stowage("audit", "--without", "a1", given=[*given, pod("db", nodeName="a1", volumes=mounting("data"))])
    assert result.exit_code == 1
    assert "2 nodes VolumeBinding: the pod's volume is elsewhere" in lines(result)


def test_the_remedy_for_too_few_volumes_is_another():
    given = [*NODES, storage_class("c"), volume("v", "c", on="a1"), database(2, "c")]
    changes = [each["changes"] for each in report("explain", "db-1", given=given)["remedies"]]
    assert changes == [["add a PersistentVolume on a1 for claim data-db-1 (1Gi of class 'c')"]]


def test_a_new_node_is_no_remedy_for_a_pod_whose_volume_is_on_a_full_one():
    key = "topology.example.com/node"
    given = [node("a1", cpu=1, labels={key: "a1"}), *bound("data", on="a1", key=key), pod("x", cpu=1, nodeName="a1")]
    remedies = report("explain", "db", given=[*given, pod("db", cpu=1, volumes=mounting("data"))])["remedies"]
    assert {each["node"] for each in remedies} == {"a1"}


@pytest.mark.parametrize(("disks", "placed"), [(["a1", "a2", "b1"], 3), (["a1", "a1", "a2"], 0)])
def test_a_group_starts_only_if_each_member_has_a_volume(disks, placed):
    volumes = [volume(f"v{n}", "c", on=name) for n, name in enumerate(disks)]
    given = [*NODES, storage_class("c"), *volumes, group("db", "anti-affinity", initialSize=3)]
    assert report("simulate", given=[*given, database(3, "c", group="db")])["placed"] == placed
    # With one replica, the other two are members to come.
    assert report("simulate", given=[*given, database(1, "c", group="db")])["placed"] == min(placed, 1)


@pytest.mark.parametrize(("others", "placed"), [(["a2", "b1"], "a1"), (["a2", "a2"], None)])
def test_members_to_come_go_to_the_claims_that_wait_for_them(others, placed):
    claims = [each for n, name in enumerate(["a1", *others]) for each in bound(f"data-db-{n}", "c", on=name)]
    given = [*NODES, storage_class("c"), *claims, group("db", "anti-affinity", initialSize=3)]
    assert placements(given=[*given, database(1, "c", group="db")]) == {"db-0": placed}


def test_members_to_come_share_the_first_ones_volume_only_if_their_template_says_so():
    given = [*NODES, *bound("disk", on="a2"), group("db", "anti-affinity", initialSize=3)]
    first = pod("db", group="db", volumes=mounting("disk"))
    assert placements(given=[*given, first]) == {"db": "a2"}
    assert report("simulate", given=[*given, deployment(first, 1)])["placed"] == 0


def test_the_first_member_leaves_the_host_that_another_is_pinned_to():
    members = [pod("free", group="db"), pod("pinned", group="db", volumes=mounting("disk"))]
    given = [*NODES, *bound("disk", on="a1"), group("db", "anti-affinity", initialSize=2), *members]
    assert placements(given=given) == {"free": "a2", "pinned": "a1"}


LIMITED = [
    csi("CSINode", name, drivers=[{"name": CSI["driver"], "nodeID": name, "allocatable": {"count": 0}}])
    for name in ZONES
]
PROVISIONED = [storage_class("c", CSI["driver"]), claim("data", "c"), csi("CSINode", "a1", drivers=[])]


@pytest.mark.parametrize(
    ("given", "what"),
    [
        ([], "volume claims that were not read"),
        (bound("data")[1:], "PersistentVolumes that were not read"),
        ([claim("data", "c"), storage_class("c")], "PersistentVolumes that were not read"),
        ([claim("data", "c")], "StorageClasses that were not read"),
        ([claim("data")], "StorageClasses that were not read"),
        ([claim("data", "c"), storage_class("c", "example.com/c", waits=False)], "which nodes a new volume will reach"),
        (bound("data", csi=CSI), "volume attach limits"),
        ([*bound("data", csi=CSI), *LIMITED], "volume attach limits"),
        ([*PROVISIONED, csi("CSIDriver", CSI["driver"], storageCapacity=True)], "CSI storage capacity"),
    ],
)
def test_what_was_not_checked_is_in_each_headline(given, what):
    waiting, running = (pod("db", volumes=mounting("data"), nodeName=name) for name in ("", "a1"))
    running = stored(running) | {"status": {"phase": "Running"}}
    for command, subject, line, gaps in (
        ("simulate", waiting, -1, [what]),
        ("explain db", waiting, 0, [what]),
        ("audit --without a1", running, 0, [what, "PodDisruptionBudgets that were not read"]),
    ):
        result = stowage(*command.split(), given=[*NODES, *given, subject])
        assert result.exit_code == 0
        assert lines(result)[line].endswith(f" Not checked: {'; '.join(gaps)}."), command
        assert report(*command.split(), given=[*NODES, *given, subject])["notChecked"] == gaps


def test_a_limit_that_the_driver_does_not_have_needs_no_check():
    assert explained(*PROVISIONED, csi("CSIDriver", CSI["driver"]))["notChecked"] == []


def test_a_dump_without_claims_may_have_a_templates_claim_already():
    given = [*NODES, storage_class("c", "rancher.io/local-path"), stored(pod("other", nodeName="a1")), database(1, "c")]
    assert report("simulate", given=given)["notChecked"] == ["volume claims that were not read"]


def test_a_size_that_is_no_quantity_is_an_error_that_names_its_place():
    result = stowage("simulate", given=[*NODES, stored(volume("v", size="lots"))])
    assert result.exit_code == 2
    assert "spec.capacity.storage" in result.stderr

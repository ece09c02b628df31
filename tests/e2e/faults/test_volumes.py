"""A volume is made on the chosen node before its pod is bound, and never moves."""

from collections import Counter

import pytest

from stowage_cli.sandbox.kubelet import STOP_SECONDS
from tests.e2e.faults.support import priority_class, with_volume
from tests.e2e.harness import flavor, group, node, pod, wait_for, wait_until_equal

SELECTED_NODE = "volume.kubernetes.io/selected-node"
LARGE = {"stowage.dev/flavor": "large"}
SPEC = {"storageClassName": "by-hand", "accessModes": ["ReadWriteOnce"]}


def selected_node(cluster, claim):
    return cluster.api.get("PersistentVolumeClaim", claim)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def begin_provisioning(cluster, **options):
    """The group has room for one pod, and `db` is waiting for its volume there."""
    storage = {"provisioner": "example.com/by-hand", "volumeBindingMode": "WaitForFirstConsumer"}
    claim = SPEC | {"resources": {"requests": {"storage": "1Gi"}}}
    cluster.given(
        node("only", labels={"rack": "a"}),
        group("apart", "anti-affinity", topologyKey="rack"),
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "by-hand"}, **storage},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "db"}, "spec": claim},
    )
    cluster.create(with_volume("db", group="apart", **options))
    wait_for(lambda: selected_node(cluster, "db"), "the scheduler to ask for the volume")


def finish_provisioning(cluster):
    meta = cluster.api.get("PersistentVolumeClaim", "db")["metadata"]
    there = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["only"]}]}
    spec = SPEC | {
        "capacity": {"storage": "1Gi"},
        "claimRef": {key: meta[key] for key in ("namespace", "name", "uid")},
        "local": {"path": "/volumes/db"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [there]}},
    }
    cluster.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "db"}, "spec": spec})


def test_r1_brokers_end_three_to_a_rack_each_beside_its_volume(stowage):
    stowage.play("r1-brokers-on-local-volumes")
    placed = stowage.wait_settled(placed=9)

    assert Counter(stowage.node_labels(name)["rack"] for name in placed.values()) == {"a": 3, "b": 3, "c": 3}
    assert placed == {name: selected_node(stowage, f"data-{name}") for name in placed}
    wait_until_equal(lambda: stowage.metric("extender", "stowage_reservations"), 0)


@pytest.mark.parametrize("restarted", [(), ("extender",), ("extender", "scheduler")], ids=lambda names: len(names))
def test_a_competing_pod_cannot_take_the_room_while_a_volume_is_made(stowage, restarted):
    begin_provisioning(stowage)
    for name in restarted:
        stowage.sandbox[name].kill()
    stowage.create(pod("rival", group="apart"))
    for name in restarted:
        stowage.sandbox[name].start()
    stowage.wait_pending("rival", "anti-affinity")

    finish_provisioning(stowage)
    assert stowage.wait_settled(placed=1, pending=1) == {"db": "only", "rival": None}
    wait_until_equal(lambda: stowage.metric("extender", "stowage_reservations"), 0)


def begin_beside_a_neighbour(cluster):
    cluster.given(priority_class("high", 1000), flavor("small", 2, "1Gi"), flavor("large", 6, "1Gi"))
    begin_provisioning(cluster, annotations={"stowage.dev/flavor": "small"})
    cluster.create(pod("neighbour", nodeName="only", annotations=LARGE | {STOP_SECONDS: "600"}))


def preempt_the_neighbour(cluster):
    cluster.create(pod("urgent", priorityClassName="high", annotations=LARGE))
    wait_for(lambda: "deletionTimestamp" in cluster.api.get("Pod", "neighbour")["metadata"], "the eviction")


@pytest.mark.parametrize("restarted", [False, True])
def test_a_pod_is_bound_to_its_new_volume_while_a_neighbour_is_being_preempted(stowage, restarted):
    begin_beside_a_neighbour(stowage)
    preempt_the_neighbour(stowage)
    if restarted:
        stowage.sandbox["extender"].restart()
    # A kept place would not do, since a higher priority may take one.
    assert stowage.metric("extender", "stowage_reservations", kind="volume") == 1
    finish_provisioning(stowage)
    assert stowage.wait_placed("db") == "only"

    stowage.api.delete("Pod", "neighbour", grace=0)
    assert stowage.wait_placed("urgent") == "only"


@pytest.mark.parametrize("cause", ["overfull", "overfull through a restart"])
def test_a_pod_that_is_refused_for_a_while_keeps_its_place_beside_its_new_volume(stowage, cause):
    begin_beside_a_neighbour(stowage)
    stowage.create(pod("extra", nodeName="only", annotations=LARGE))
    stowage.given(node("other", cpu=1, labels={"rack": "a"}))
    stowage.create(pod("rival", group="apart"))
    stowage.wait_pending("rival", "anti-affinity")
    if "restart" in cause:
        stowage.api.delete("Pod", "neighbour")
        stowage.sandbox["extender"].restart()

    finish_provisioning(stowage)
    stowage.wait_pending("db", "nodes are available")
    stowage.create(pod("late", group="apart"))
    refusal = stowage.wait_pending("late")
    stowage.api.delete("Pod", "neighbour", grace=0)

    assert stowage.wait_placed("db") == "only"
    assert "starting on its volume" in refusal
    assert (stowage.placements()["rival"], stowage.placements()["late"]) == (None, None)


def test_deleting_the_pod_frees_the_room(stowage):
    begin_provisioning(stowage)
    stowage.create(pod("rival", group="apart"))
    stowage.wait_pending("rival", "anti-affinity")

    stowage.api.delete("Pod", "db")
    assert stowage.wait_placed("rival") == "only"


def test_a_volume_that_never_comes_frees_the_room_after_the_timeout(cluster):
    cluster.sandbox.start_stowage({"volume_timeout_seconds": 1}, operator=False)
    begin_provisioning(cluster)
    cluster.create(pod("rival", group="apart"))

    assert cluster.wait_placed("rival") == "only"

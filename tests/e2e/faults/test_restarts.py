"""A pod that a volume ties to a node or a zone finds its place again."""

import json

import pytest

from tests.e2e.faults.support import CLAIM, given_local_volume, priority_class, with_volume
from tests.e2e.harness import flavor, group, node, pod, read_manifests, stateful_set, wait_for, wait_until_equal

ZONE = "topology.kubernetes.io/zone"
LARGE = {"stowage.dev/flavor": "large"}
KEPT = "a pod that is restarting"


def record(cluster, name="db"):
    return json.loads(
        cluster.api.get("PersistentVolume", name)["metadata"].get("annotations", {}).get("stowage.dev/kept", "{}")
    )


def held(cluster):
    return cluster.metric("extender", "stowage_reservations", kind="restart")


def run_db(cluster):
    """`db` has the only room for a large pod, and `rival` waits for it."""
    given_local_volume(cluster, "db", "kubernetes.io/hostname", "only")
    cluster.given(node("only"), flavor("large", 6, "1Gi"))
    cluster.create(with_volume("db", annotations=LARGE))
    cluster.wait_placed("db")
    cluster.create(pod("rival", annotations=LARGE))
    cluster.wait_pending("rival", "not enough free CPU")


@pytest.mark.parametrize("profile", ["compatible", "fast"])
def test_a_stateful_set_restarts_on_its_local_volumes_past_a_waiting_pod(stowage):
    local = {"provisioner": "sandbox.stowage.dev/local", "volumeBindingMode": "WaitForFirstConsumer"}
    storage = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "local"}, **local}
    claims = [{"metadata": {"name": "data"}, "spec": CLAIM | {"storageClassName": "local"}}]
    stowage.given(node("a"), node("b"), flavor("large", 6, "1Gi"), storage)
    stowage.create(stateful_set(pod("db", annotations=LARGE), 2, volumeClaimTemplates=claims))
    before = stowage.wait_settled(placed=2)
    stowage.create(pod("rival", annotations=LARGE))
    stowage.wait_pending("rival")
    old = {each["metadata"]["uid"] for each in stowage.pods("app=db")}

    assert stowage.kubectl("rollout", "restart", "statefulset/db").returncode == 0

    wait_for(
        lambda: len(new := stowage.pods("app=db")) == 2 and not old & {p["metadata"]["uid"] for p in new}, "new pods"
    )
    assert stowage.wait_settled(placed=2, pending=1) == before | {"rival": None}
    wait_until_equal(lambda: held(stowage), 0)


@pytest.mark.parametrize("killed", ["never", "after the pod goes", "before the pod goes"])
def test_a_bare_pods_place_waits_for_the_next_pod_that_mounts_its_claim(stowage, killed):
    run_db(stowage)
    wait_for(lambda: record(stowage), "the record")
    extender = stowage.sandbox["extender"]
    if killed == "before the pod goes":
        extender.kill()
    stowage.api.delete("Pod", "db", grace=0)
    if killed == "after the pod goes":
        extender.kill()
    if killed != "never":
        extender.start()
    stowage.wait_pending("rival", KEPT)
    assert held(stowage) == 1
    assert "room is kept for default/db" in stowage.cli("explain", "rival").stdout

    successor = with_volume("db", annotations=LARGE)
    stowage.create(successor | {"metadata": successor["metadata"] | {"name": "db-2"}})

    assert stowage.wait_settled(placed=1, pending=1) == {"db-2": "only", "rival": None}
    wait_until_equal(lambda: (record(stowage)["pod"]["metadata"]["name"], held(stowage)), ("db-2", 0))


@pytest.mark.parametrize("end", ["the claim goes", "a higher priority"])
def test_the_place_is_given_up(stowage, end):
    stowage.create(priority_class("high", 10))
    run_db(stowage)
    stowage.api.delete("Pod", "db", grace=0)
    stowage.wait_pending("rival", KEPT)

    if end == "the claim goes":
        stowage.api.delete("PersistentVolumeClaim", "db")
        assert stowage.wait_placed("rival") == "only"
    else:
        stowage.create(pod("higher", annotations=LARGE, priorityClassName="high"))
        assert stowage.wait_placed("higher") == "only"


@pytest.mark.parametrize("config", [{"keep_seconds": 1}, {"keep_seconds": 0}, {"max_held_per_namespace": 0}], ids=str)
def test_the_place_is_kept_no_longer_and_no_more_than_is_configured(cluster, config):
    cluster.sandbox.start_stowage(config, operator=False)
    run_db(cluster)
    cluster.api.delete("Pod", "db", grace=0)

    assert cluster.wait_placed("rival") == "only"
    assert config.get("keep_seconds") is None or wait_for(lambda: not record(cluster), "the record to go")


def test_a_zonal_volume_keeps_its_group_place_and_room_on_another_node_when_its_own_is_drained(stowage):
    hosts = (node(name, labels={ZONE: "a"}) for name in ("a1", "a2"))
    given_local_volume(stowage, "db", ZONE, "a")
    stowage.given(*hosts, flavor("large", 6, "1Gi"), group("db", "anti-affinity", topologyKey=ZONE))
    stowage.create(with_volume("db", group="db", annotations=LARGE))
    drained = stowage.wait_placed("db")
    (other,) = {"a1", "a2"} - {drained}

    assert stowage.kubectl("drain", drained, "--force").returncode == 0
    wait_until_equal(lambda: record(stowage).get("pod", {}).get("spec", {}).get("nodeName"), other)
    stowage.create(pod("large", annotations=LARGE), pod("member", group="db"))
    for name in ("large", "member"):
        stowage.wait_pending(name, KEPT)

    stowage.create(with_volume("db", group="db", annotations=LARGE))
    assert stowage.wait_placed("db") == other


def test_r11_the_database_comes_back_past_the_waiting_batch_pod(stowage):
    folder = stowage.play("r11-restart")
    stowage.wait_placed("ledger-0")
    stowage.create(*read_manifests(folder / "3-batch.yaml"))
    before = stowage.wait_settled(placed=2, pending=1)
    old = stowage.api.get("Pod", "ledger-0")["metadata"]["uid"]

    assert stowage.kubectl("rollout", "restart", "statefulset").returncode == 0

    wait_for(lambda: (new := stowage.api.find("Pod", "ledger-0")) and new["metadata"]["uid"] != old, "the new pod")
    assert stowage.wait_settled(placed=2, pending=1) == before

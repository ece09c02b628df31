"""Only one replica places pods, and it has seen everything that the other did."""

import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from chaos.replicas import LEASE_NAME, LEASE_NAMESPACE, lease_holder, start_replica
from tests.e2e.faults.interceptor import Interceptor
from tests.e2e.faults.support import WOKEN
from tests.e2e.harness import group, node, pod, wait_until_equal


@pytest.fixture(autouse=True)
def scene(cluster):
    cluster.api.delete("Lease", LEASE_NAME, LEASE_NAMESPACE)
    cluster.create(node("only"), group("apart", "anti-affinity"))
    yield
    cluster.api.delete("Lease", LEASE_NAME, LEASE_NAMESPACE)


def give_lease(cluster, holder, seconds=600):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": f"{holder}_1", "leaseDurationSeconds": seconds, "renewTime": now}
    metadata = {"name": LEASE_NAME, "namespace": LEASE_NAMESPACE}
    cluster.api.apply({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})


@pytest.fixture
def start(start_extender):
    flag = f"--lease={LEASE_NAMESPACE}/{LEASE_NAME}"
    return lambda name, wait=True: start_extender(name=name, flags=[flag, f"--lease-holder={name}"], wait=wait)


@pytest.fixture
def pair(cluster, start):
    """The leader and the standby. The test plays their schedulers, lease included."""
    give_lease(cluster, "a")
    a, b = start("a", wait=False), start("b")
    a.process.wait_ready()
    a.wait_serving()
    return a, b


def test_a_standby_whose_watches_lag_takes_over_knowing_every_pod_and_rule(cluster, pair):
    a, b = pair
    b.proxy.stall("pods")
    b.proxy.stall("servergroups")
    first = cluster.api.create(pod("first", group="apart", labels={"app": "web"}))
    assert "does not hold lease" in b.filter(first, "only")
    assert "does not hold lease" in b.bind(first, "only")
    assert a.bind(first, "only") == ""
    cluster.create(group("web", "anti-affinity", podSelector={"matchLabels": {"app": "web"}}))

    give_lease(cluster, "b")
    b.wait_serving()
    assert b.filter(cluster.api.create(pod("second", group="apart")), "only") == []
    assert b.filter(cluster.api.create(pod("third", labels={"app": "web"})), "only") == []


def test_an_old_leader_that_still_believes_in_its_lease_cannot_bind(cluster, pair):
    a, b = pair
    binding, answer = a.start_binding(cluster.api.create(pod("first", group="apart")), "only")
    a.process.pause()
    give_lease(cluster, "b")
    b.wait_serving()
    assert b.bind(cluster.api.create(pod("second", group="apart")), "only") == ""

    a.proxy.stall("pods")
    binding.forward()
    a.process.resume()
    assert answer.result() != ""
    assert cluster.placements() == {"first": None, "second": "only"}
    a.wait_reservations(0)


def test_a_lease_moved_by_hand_is_not_used_before_its_old_holder_has_looked_again(cluster, start):
    b, wanted = start("b"), cluster.api.create(pod("p"))
    moved_at = time.monotonic()
    give_lease(cluster, "b")
    wait_until_equal(lambda: b.filter(wanted, "only"), ["only"])
    assert time.monotonic() - moved_at > 1

    give_lease(cluster, "b", seconds=1)
    b.wait_serving(False)
    assert "does not hold lease" in b.bind(wanted, "only")


def test_a_takeover_voids_every_binding_however_long_it_takes_and_one_bad_pod_does_not_stop_it(cluster, start):
    cluster.create_at_once(pod(name) for name in ("bad", "slow", "slower"))
    b, began = start("b"), time.monotonic()

    def failing_for(seconds):
        return lambda call: call.answer(500) if time.monotonic() < began + seconds else call.forward()

    # The last one works only after a Binding's own timeout has passed.
    for name, seconds in {"bad": 600, "slow": 4, "slower": 8}.items():
        b.proxy.on("PATCH", f"/pods/{name}", failing_for(seconds))
    give_lease(cluster, "b")
    b.wait_serving()

    annotated = {
        each["metadata"]["name"] for each in cluster.pods() if WOKEN in each["metadata"].get("annotations", {})
    }
    assert annotated == {"slow", "slower"}


def test_real_schedulers_fail_over_from_a_frozen_leader_whose_binding_arrives_late(cluster):
    box = cluster.sandbox
    cluster.create(node("spare"))
    with closing(Interceptor(box, "a")) as proxy:
        held = proxy.hold("POST", "/binding")
        a = start_replica(box, "a", flags=[f"--kubeconfig={proxy.kubeconfig}"], lease_seconds=4)
        cluster.create(pod("first", group="apart"))
        binding = held()
        for component in a.components:
            component.pause()
        start_replica(box, "b", lease_seconds=4)
        cluster.create(pod("second", group="apart"), pod("third", group="apart"))
        placed = cluster.wait_settled(placed=2, pending=1, reason="anti-affinity")

        assert lease_holder(box) == "b"
        assert binding.send()[0] == 409
        for component in a.components:
            component.resume()
        wait_until_equal(lambda: cluster.metric("extender-a", "stowage_reservations"), 0)
        assert cluster.placements() == placed
        assert set(placed.values()) == {"only", "spare", None}
        box.remove("scheduler-a", "scheduler-b")

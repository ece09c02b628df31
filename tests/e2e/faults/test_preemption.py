"""kube-scheduler's own preemption evicts nothing from a node that Stowage would then refuse."""

import pytest

from stowage_cli.sandbox.kubelet import STOP_SECONDS
from tests.e2e.faults.support import priority_class
from tests.e2e.harness import group, node, pod, stays, wait_for, wait_until_equal

CLASSES = [priority_class("low", 10), priority_class("medium", 100), priority_class("high", 1000)]


def resident(name, host, cpu, priority, **options):
    return pod(name, cpu=cpu, nodeName=host, priorityClassName=priority, **options)


def test_r10_nothing_is_evicted_from_the_host_that_the_group_forbids(stowage):
    stowage.play("r10-preemption")

    assert stowage.wait_placed("db-2") == "compute02"
    assert stowage.placements() == {"db-1": "compute01", "cheap": "compute01", "db-2": "compute02"}


@pytest.mark.parametrize("stowage_config", [{"preemption": False}], ids=["preemption off"])
def test_nothing_is_evicted_to_satisfy_a_server_group(stowage):
    stowage.given(*CLASSES, node("a"), group("db", "anti-affinity"), resident("old", "a", 1, "low", group="db"))
    stowage.create(pod("new", group="db", priorityClassName="high"))

    assert "Preemption is not helpful" in stowage.wait_pending("new", "anti-affinity")
    assert stowage.placements() == {"old": "a", "new": None}


def test_a_nominated_pod_keeps_its_place_in_the_group_while_its_victim_stops(stowage):
    victim = resident("victim", "a", 4, "low", annotations={STOP_SECONDS: "600"})
    stowage.given(*CLASSES, node("a", cpu=4), group("db", "anti-affinity"), victim)
    stowage.create(pod("urgent", group="db", cpu=2, priorityClassName="high"))
    wait_for(lambda: nomination(stowage, "urgent"), "the nomination")

    # It asks for no CPU, so only the group stands in its way.
    stowage.create(pod("rival", group="db", priorityClassName="medium"))
    stowage.wait_pending("rival", "NominatedPods")
    stowage.api.delete("Pod", "victim", grace=0)
    assert stowage.wait_placed("urgent") == "a"
    assert stowage.placements() == {"urgent": "a", "rival": None}


@pytest.mark.parametrize("lag", [0, 0.5], ids=["prompt watch", "lagging watch"])
def test_two_preemptors_of_one_group_do_not_both_evict_from_one_host(cluster, start_extender, lag):
    cheap = [resident(f"cheap-{n}", "a", 2, "low") for n in range(2)]
    cluster.create(*CLASSES, node("a", cpu=4), node("b", cpu=4), group("db", "anti-affinity"))
    cluster.create(*cheap, resident("dear", "b", 4, "medium"))
    start_extender().add_scheduler().proxy.lag("pods", lag)
    cluster.create_at_once(pod(f"db-{n}", group="db", cpu=2, priorityClassName="high") for n in range(2))

    wait_until_equal(lambda: set(cluster.placements("stowage.dev/server-group").values()), {"a", "b"})
    assert list(cluster.placements("!stowage.dev/server-group").values()) == ["a"]


def nomination(cluster, name):
    return cluster.api.get("Pod", name)["status"].get("nominatedNodeName")


def lose_the_nominated_room(stowage, member_priority):
    """Leaves `urgent` nominated to a, where it no longer fits. The scheduler's only other candidate is b."""
    victim = resident("victim", "a", 4, "low", annotations={STOP_SECONDS: "600"})
    stowage.given(*CLASSES, node("a", cpu=4), node("b", cpu=4), group("db", "anti-affinity"), victim)
    stowage.create(resident("filler", "b", 4, "low"), resident("member", "b", 0, member_priority, group="db"))
    stowage.create(pod("urgent", group="db", cpu=3, priorityClassName="medium"))
    wait_until_equal(lambda: nomination(stowage, "urgent"), "a")
    stowage.create(resident("boss", "a", 2, "high"))
    stowage.api.delete("Pod", "victim", grace=0)


def test_a_nomination_that_lost_its_room_keeps_nobody_out(stowage):
    lose_the_nominated_room(stowage, "high")

    wait_until_equal(lambda: nomination(stowage, "urgent"), None)
    stowage.create(pod("small", cpu=2, priorityClassName="low"))

    assert stowage.wait_placed("small") == "a"
    assert stowage.placements() == {"boss": "a", "small": "a", "filler": "b", "member": "b", "urgent": None}


def test_stowage_preempts_for_a_pod_whose_nomination_lost_its_room(stowage):
    lose_the_nominated_room(stowage, "low")

    assert stowage.wait_placed("urgent") == "b"
    assert stowage.placements() == {"boss": "a", "urgent": "b"}


def test_a_veto_withdraws_only_the_nomination_that_cannot_come_true(cluster, start_extender):
    victim = resident("victim", "a", 4, "low", annotations={STOP_SECONDS: "600"})
    cluster.create(*CLASSES, node("a", cpu=4), node("b", cpu=4), victim, resident("boss", "b", 4, "high"))
    cluster.api.delete("Pod", "victim")
    nominees = []
    for name, host in (("hopeful", "a"), ("hopeless", "b")):
        cluster.create(pod(name, cpu=4, priorityClassName="medium"))
        nominees.append(cluster.api.patch("Pod", name, {"status": {"nominatedNodeName": host}}, subresource="status"))
    extender = start_extender()
    # The first write finds a version that it has not judged.
    held = extender.proxy.hold("PATCH", "/pods/hopeless/status")

    assert [extender.preempt(each, b=[]) for each in nominees] == [[], []]
    write = held()
    cluster.api.patch("Pod", "hopeless", {"metadata": {"labels": {"changed": "yes"}}})
    write.forward()

    wait_until_equal(lambda: nomination(cluster, "hopeless"), None)
    stays(lambda: nomination(cluster, "hopeful"), "a", seconds=0.5)

"""The room that a group's first member keeps for the rest of `initialSize`."""

import json
import time

from tests.e2e.faults.support import annotations, priority_class
from tests.e2e.harness import group, namespace, node, pod


def start_group(cluster):
    """Of the host's four CPUs, one is used and two are held."""
    cluster.given(node("only", cpu=4), group("trio", "affinity", initialSize=3))
    cluster.create(pod("trio-0", group="trio", cpu=1))
    cluster.wait_placed("trio-0")


def test_a_hold_yields_only_to_higher_priority(stowage):
    start_group(stowage)
    stowage.create(priority_class("high", 1000), pod("equal", cpu=2))
    stowage.wait_pending("equal", "HeldRoom")

    stowage.create(pod("higher", cpu=2, priorityClassName="high"))
    assert stowage.wait_placed("higher") == "only"


def test_a_hold_survives_a_restart(stowage):
    start_group(stowage)
    stowage.sandbox["extender"].restart()
    stowage.create(pod("outsider", cpu=2))
    stowage.wait_pending("outsider", "HeldRoom")

    stowage.create(*(pod(f"trio-{n}", group="trio", cpu=1) for n in (1, 2)))
    assert stowage.wait_settled(placed=3, pending=1)["outsider"] is None


def test_a_pod_is_woken_when_the_hold_expires_and_no_sooner(cluster):
    cluster.sandbox.start_stowage({"hold_seconds": 2}, operator=False)
    start_group(cluster)
    cluster.create(pod("outsider", cpu=2))

    # Sooner than the waker's own sweep.
    cluster.wait_placed("outsider", timeout=25)
    assert time.time() >= json.loads(annotations(cluster, "trio-0")["stowage.dev/claim"])["holds"][0]["until"]


def test_a_namespace_holds_no_more_than_its_cap_and_others_are_not_affected(cluster):
    cluster.sandbox.start_stowage({"max_held_per_namespace": 2}, operator=False)
    start_group(cluster)
    cluster.create(namespace("other"))
    for name in ("default", "other"):
        cluster.create(group("pair", "affinity", initialSize=2, namespace=name), pod("p", group="pair", namespace=name))
    cluster.wait_pending("p", "its namespace holds all the room that it may")
    cluster.wait_placed("p", "other")

    cluster.create(pod("trio-1", group="trio", cpu=1))
    assert cluster.wait_placed("p") == "only"

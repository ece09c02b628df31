"""Quotas, and the record of why a pod is where it is."""

import json

from stowage.api import keys
from tests.e2e.faults.support import priority_class
from tests.e2e.harness import Cluster, wait_until_equal
from tests.e2e.harness.builders import flavor, node, pod


def quota(**hard):
    return {"apiVersion": keys.API_VERSION, "kind": "PlacementQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}


def running(stowage: Cluster) -> list[str]:
    return [each["metadata"]["name"] for each in stowage.pods() if each["spec"].get("nodeName")]


def test_a_burst_stops_at_the_quota_and_goes_on_as_it_allows(stowage: Cluster):
    stowage.given(node("a", cpu=64), node("b", cpu=64), flavor("large", 4, "1Gi"), quota(vcpus=12))
    stowage.create(*(pod(f"vm-{n}", annotations={keys.FLAVOR: "large"}) for n in range(12)))
    wait_until_equal(lambda: len(running(stowage)), 3)
    for name in {f"vm-{n}" for n in range(12)} - set(running(stowage)):
        stowage.wait_pending(name, "exceed the vcpus of PlacementQuota q")
    assert len(running(stowage)) == 3

    stowage.api.apply(quota(vcpus=20))
    wait_until_equal(lambda: len(running(stowage)), 5)


def test_the_scheduler_preempts_nobody_for_a_pod_over_quota(stowage: Cluster):
    stowage.given(node("a", cpu=4), quota(vcpus=4), priority_class("urgent", 9))
    stowage.create(pod("low", cpu=4))
    stowage.wait_placed("low")
    stowage.create(pod("high", cpu=4, priorityClassName="urgent"))
    stowage.wait_pending("high", "preemption")
    assert running(stowage) == ["low"]


def test_the_binding_records_why(stowage: Cluster):
    stowage.given(node("small", memory="8Gi"), node("large", memory="64Gi"))
    stowage.create(pod("p", memory="1Gi"))
    assert stowage.wait_placed("p") == "large"
    record = json.loads(stowage.pods()[0]["metadata"]["annotations"][keys.DECISION])
    assert record == {"offered": 2, "passed": 2, "tier": "weighers", "runnerUp": "small"}

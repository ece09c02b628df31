"""A soft group's status says when it could be spread better."""

from tests.e2e.harness import group, node, pod, wait_for
from tests.e2e.reconcile.support import status


def test_drift_follows_what_the_filters_allow(cluster, operator):
    def moves():
        return [(each["reason"], each["node"]) for each in status(cluster, "ServerGroup", "web").get("drift", [])]

    members = [pod(name, group="web", cpu=2, nodeName="a") for name in "xy"]
    cluster.create(node("a"), node("a-small", cpu=1), group("web", "soft-anti-affinity"), *members)
    wait_for(lambda: status(cluster, "ServerGroup", "web").get("placed") == 2, "the members to be counted")
    assert moves() == []
    cluster.create(node("b"))
    wait_for(lambda: moves() == [("CouldSpread", "b")], "the new node to be proposed")
    cluster.api.patch("Node", "b", {"spec": {"unschedulable": True}})
    wait_for(lambda: not moves(), "the cordon to end the drift")

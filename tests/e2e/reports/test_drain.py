"""Budgets and drains, against the real disruption controller, Eviction API and kubectl."""

from dataclasses import astuple

import msgspec

from stowage.api import kinds
from stowage.cluster import Cluster as State
from stowage.inventory.budgets import Disruptions
from tests.e2e.harness import Cluster, deployment, group, node, pod, wait_for
from tests.e2e.reports.test_live import PLACEMENT, lister
from tests.unit.reports.support import report


def budget(name, app, **spec):
    spec["selector"] = {"matchLabels": {"app": app}}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}


def figures_agree(cluster: Cluster) -> bool:
    """Whether each budget's status is what its spec and pods alone come to."""
    state, budgets = State(), cluster.api.items("PodDisruptionBudget")
    for each in cluster.pods():
        state.apply(msgspec.convert(each, kinds.POD.type))
    for each in budgets:
        allowance = Disruptions(state).allowance(msgspec.convert({**each, "status": {}}, kinds.BUDGET.type))
        fields = ("expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed")
        if (*astuple(allowance)[:3], allowance.allowed) != tuple(map(each["status"].get, fields)):
            return False
    return all(each["status"]["currentHealthy"] for each in budgets)


def test_a_drain_hangs_on_just_the_pod_count_that_audit_says(cluster: Cluster):
    cluster.run_stowage()
    cluster.given(node("a"), group("pair", "affinity"))
    cluster.create(deployment(pod("pair", group="pair", labels={"app": "pair"}), 2))
    cluster.create(deployment(pod("web", labels={"app": "web"}), 3))
    cluster.create(budget("pair", "pair", maxUnavailable="30%"), budget("web", "web", minAvailable="50%"))
    wait_for(lambda: [each["status"]["phase"] for each in cluster.pods()] == ["Running"] * 5, "the pods to run")
    wait_for(lambda: figures_agree(cluster), "the budgets' status to be what Stowage works out")
    cluster.given(node("b"))

    found = report("audit", "--without", "a", lister(cluster, [*PLACEMENT, "poddisruptionbudgets"]))
    (blocked,) = found["drain"]["blocked"]
    assert (found["unplaced"], blocked["budgets"], len(blocked["pods"])) == (0, ["default/pair"], 1)
    blind = report("audit", "--without", "a", lister(cluster, PLACEMENT))
    assert blind["drain"]["hangs"] is None
    assert "PodDisruptionBudgets that were not read" in blind["notChecked"]

    def drained_but_for_one() -> bool:
        drain = cluster.kubectl("drain", "a", "--timeout=1s")
        assert drain.returncode != 0
        return list(cluster.placements("app=web").values()) == ["b"] * 3 and "disruption budget" in drain.stderr

    wait_for(drained_but_for_one, "the other budget's pods to leave, one at a time")
    assert sorted(cluster.placements("app=pair").values(), key=str) == [None, "a"]

"""One tenant's objects hold up no other's pods."""

from bench.tenancy import hanging_webhook
from tests.e2e.faults.support import WOKEN, annotations
from tests.e2e.harness import deployment, group, namespace, node, pod, wait_for, wait_until_equal


def test_namespaces_whose_webhook_hangs_hold_up_neither_a_wake_nor_fencing(cluster, start_extender):
    tenants = [f"hangs-{number}" for number in range(10)]
    cluster.create(node("only"), *map(namespace, tenants))
    extender = start_extender()
    hung = [cluster.api.create(pod(f"p{n}", namespace=name, group="g")) for name in tenants for n in range(3)]
    for each in (*hung, cluster.api.create(pod("other", group="g"))):
        assert extender.filter(each, "only") == []

    def failures():
        return extender.process.log().count("cannot wake")

    with hanging_webhook(cluster.sandbox, tenants, "p0"):
        cluster.create(*(group("g", "soft-affinity", namespace=name) for name in tenants), group("g", "affinity"))
        first = wait_for(lambda: annotations(cluster, "other").get(WOKEN), "the wake")
        # It has not waited for any write to give up.
        assert failures() == 0
        wait_for(lambda: failures() >= len(tenants), "a write to each tenant to give up")

        extender.process.kill()
        before = failures()
        extender.process.start(wait=False)
        wait_for(lambda: annotations(cluster, "other")[WOKEN] != first, "the pod to be fenced")
        assert failures() == before
        extender.process.wait_ready()
    wait_until_equal(lambda: extender.metric("wakes_total"), len(hung) + 1)


def test_a_rollout_that_corrects_a_node_selector_completes(stowage):
    stowage.given(*(node(name, labels={"disk": "ssd"}) for name in "abc"), group("web", "anti-affinity", initialSize=3))
    stowage.create(deployment(pod("web", group="web", nodeSelector={"disk": "sdd"}), 3))
    stowage.wait_settled(placed=0, pending=3)

    stowage.api.patch("Deployment", "web", {"spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}}})
    assert sorted(stowage.wait_settled(placed=3).values()) == ["a", "b", "c"]


def test_a_group_of_a_thousand_starts_while_others_are_placed(cluster, start_extender):
    names = [f"n{number}" for number in range(20)]
    cluster.create_at_once([*map(node, names), group("big", "soft-anti-affinity", initialSize=1000)])
    extender = start_extender()
    first, other = (cluster.api.create(each) for each in (pod("first", group="big", cpu="100m"), pod("other")))

    # The search is left to the background, and the next pod is answered.
    assert extender.filter(first, *names) == []
    assert extender.bind(other, extender.filter(other, *names)[0]) == ""

    extender.add_scheduler()
    cluster.wait_placed("first")
    assert extender.metric("reservations", kind="hold") == 100
    cluster.create(pod("second", group="big", cpu="100m"), pod("another"))
    cluster.wait_settled(placed=4)

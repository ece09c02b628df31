"""Node and pod affinity, on the manifests of examples/n* and examples/p*, under both scheduler profiles."""

from collections import Counter

import pytest

from tests.e2e.harness import Cluster


@pytest.fixture(scope="module", params=["fast", "compatible"])
def profile(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def pod_affinity_refusal(profile: str) -> str:
    """Under `fast` the extender refuses; under `compatible` the built-in filter gets there first."""
    return {"fast": "PodAffinityFilter", "compatible": "didn't match pod affinity rules"}[profile]


def web_hosts(cluster: Cluster, replicas: int) -> Counter[str | None]:
    return Counter(cluster.wait_settled(placed=replicas, labels="app=web").values())


def test_n1_only_nodes_with_one_of_the_values(stowage: Cluster):
    stowage.play("n1-required-label")

    assert web_hosts(stowage, 4).keys() == {"node1", "node2"}


def test_n1_with_no_such_node_a_pod_waits_until_one_gets_the_label(stowage: Cluster):
    stowage.play("n1-required-label")
    stowage.wait_pending("archive", "didn't match Pod's node affinity")

    stowage.api.patch("Node", "node3", {"metadata": {"labels": {"disk": "tape"}}})

    assert stowage.wait_placed("archive") == "node3"


def test_n2_never_the_excluded_node(stowage: Cluster):
    stowage.play("n2-not-this-node")

    assert web_hosts(stowage, 4).keys() == {"node2", "node3"}


def test_n3_a_preference_beats_free_memory_and_an_unmet_one_stops_nothing(stowage: Cluster):
    stowage.play("n3-preferred-label")

    assert stowage.wait_settled(placed=2) == {"prefers-cpu": "node2", "prefers-gpu": "node1"}


def test_n4_the_heavier_preference_wins_until_its_node_is_full(stowage: Cluster):
    stowage.play("n4-preferred-weights")

    assert web_hosts(stowage, 3) == {"node5": 2, "node3": 1}


@pytest.mark.parametrize(
    ("example", "hosts"),
    [
        ("p1-same-host", {"node2"}),
        ("p2-other-host", {"node1", "node3", "node4"}),
        ("p3-same-zone", {"node2", "node4"}),
        ("p4-other-zone", {"node1", "node3"}),
    ],
    ids=["p1", "p2", "p3", "p4"],
)
def test_replicas_use_just_the_hosts_that_their_term_allows(stowage: Cluster, example: str, hosts: set[str]):
    stowage.play(example)

    assert web_hosts(stowage, 4).keys() == hosts


def test_p5_a_term_reaches_another_namespace_only_when_it_says_so(stowage: Cluster, pod_affinity_refusal: str):
    stowage.play("p5-other-namespace")

    placed = stowage.wait_settled(placed=2, pending=1, reason=pod_affinity_refusal, namespace="shop")

    assert placed.pop("own-namespace") is None
    assert set(placed.values()) <= {"node2", "node4"}


def test_p6_preferred_nodes_fill_first_with_one_replica_each(stowage: Cluster):
    stowage.play("p6-preferred-nodes-one-each")

    hosts = web_hosts(stowage, 3)

    assert len(hosts) == 3
    assert {"node3", "node4"} < hosts.keys()


def test_p7_one_pod_must_match_the_whole_selector(stowage: Cluster, pod_affinity_refusal: str):
    stowage.play("p7-one-pod-must-match")

    assert "0/4 nodes" in stowage.wait_pending("web", pod_affinity_refusal)

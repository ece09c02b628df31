"""The corners of native affinity. The differential tests compare the whole with the real scheduler."""

import pytest

from stowage.api import kinds
from tests.builders import engine, feasible, namespace, node, place, pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def node_affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def expression(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": values}]}


def term(key="zone", labels=None, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels or {"app": "web"}}, **more}


def near(*terms):
    return {"podAffinity": {REQUIRED: terms}}


def away(*terms):
    return {"podAntiAffinity": {REQUIRED: terms}}


def zones(*objects):
    labels = {"a": {"zone": "1"}, "b": {"zone": "1"}, "c": {"zone": "2"}, "d": {}}
    return engine(*(node(name, labels=each) for name, each in labels.items()), *objects)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([expression("n", "In", "5", "x")], "five text"),
        ([expression("n", "NotIn", "5")], "none text thousand"),
        ([expression("n", "Exists")], "five text thousand"),
        ([expression("n", "DoesNotExist")], "none"),
        ([expression("n", "Gt", "4")], "five"),
        ([expression("n", "Gt", "5")], ""),
        ([expression("n", "Lt", "9999")], "five"),
        ([expression("n", "Lt", "9" * 20)], ""),
        ([expression("metadata.name", "In", "text", kind="matchFields")], "text"),
        ([expression("metadata.name", "NotIn", "text", kind="matchFields")], "five none thousand"),
        ([{}], ""),
        ([], ""),
        ([expression("n", "Gt", "many"), expression("n", "In", "x")], "text"),
    ],
)
def test_node_affinity_operators(terms, expected):
    values = {"five": "5", "text": "x", "thousand": "1_000"}
    world = engine(node("none"), *(node(name, labels={"n": value}) for name, value in values.items()))
    assert feasible(world, pod(affinity=node_affinity(*terms))) == set(expected.split())


def test_node_selector_and_affinity_must_both_hold():
    wanted = pod(nodeSelector={"zone": "1"}, affinity=node_affinity(expression("kubernetes.io/hostname", "NotIn", "a")))
    assert feasible(zones(), wanted) == {"b"}


def test_anti_affinity_passes_a_node_without_the_key():
    assert feasible(zones(pod(on="a", labels={"app": "web"})), pod(affinity=away(term()))) == {"c", "d"}


def test_a_running_pods_anti_affinity_repels_a_pod_that_has_none():
    assert feasible(zones(pod(on="a", affinity=away(term()))), pod(labels={"app": "web"})) == {"c", "d"}


def test_the_first_pod_may_start_if_it_matches_its_own_terms():
    assert feasible(zones(), pod(labels={"app": "web"}, affinity=near(term()))) == {"a", "b", "c"}
    assert feasible(zones(), pod(affinity=near(term()))) == set()


def test_one_pod_must_match_every_affinity_term():
    world = zones(pod(on="a", labels={"app": "web"}), pod(on="a", labels={"tier": "db"}))
    assert feasible(world, pod(affinity=near(term(), term(labels={"tier": "db"})))) == set()


def test_a_namespace_selector_follows_the_namespaces_labels():
    world = zones(namespace("team"), pod(on="c", namespace="team", labels={"app": "web"}))
    wanted = pod(affinity=near(term(namespaceSelector={"matchLabels": {"env": "prod"}})))
    assert feasible(world, wanted) == set()
    world.cluster.apply(namespace("team", env="prod"))
    assert feasible(world, wanted) == {"c"}


def test_terminating_pods_count_and_finished_ones_do_not():
    leaving = pod(on="a", labels={"app": "web"}, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    world = zones(leaving, pod(on="c", labels={"app": "web"}, status={"phase": "Succeeded"}))
    assert feasible(world, pod(affinity=away(term()))) == {"c", "d"}
    world.cluster.delete(kinds.POD, leaving.metadata)
    assert feasible(world, pod(affinity=away(term()))) == {"a", "b", "c", "d"}


def test_a_running_pods_preference_draws_a_pod_that_has_none():
    lure = {"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term()}]}}
    assert place(zones(pod(on="c", memory="8Gi", affinity=lure)), pod(labels={"app": "web"})) == ["c"]


def test_a_malformed_term_refuses_only_its_own_pod():
    world = zones(pod(on="a", affinity=away(term(key=""))))
    assert "needs a topologyKey" in world.place(pod(affinity=away(term(key="")))).reason
    assert len(feasible(world, pod(labels={"app": "web"}))) == 4

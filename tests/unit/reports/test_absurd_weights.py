"""A weight out of range is refused in words, wherever it is written."""

import random

import pytest

from tests.e2e.harness import aggregate, node, pod
from tests.unit.reports.support import placements, report, stowage

SIDES = ("nodeAffinity", "podAffinity", "podAntiAffinity")


def preferring(side, weight):
    term = {"podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}}
    if side == "nodeAffinity":
        term = {"preference": {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}}
    return {side: {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": weight, **term}]}}


@pytest.mark.parametrize("side", SIDES)
def test_an_affinity_weight_refuses_its_own_pod_and_no_other(side):
    rng = random.Random(side)
    weights = [0, -1, 101, 2**63, 10**30, 10**400, *(rng.choice((1, -1)) * 7 ** rng.randint(3, 99) for _ in range(5))]
    given = [node("a"), node("b"), pod("placed", nodeName="a", affinity=preferring(side, 10**30))]
    given += [pod(f"bad-{n}", affinity=preferring(side, weight)) for n, weight in enumerate(weights)]
    given += [pod(f"good-{weight}", affinity=preferring(side, weight)) for weight in (1, 100)]

    for each in report("simulate", given=given)["pods"]:
        assert each["node"] if "good" in each["name"] else "weight must be from 1 to 100" in each["reason"]
    assert "weight must be from 1 to 100" in stowage("explain", "bad-4", given=given).stdout
    (violation,) = report("audit", given=given)["violations"]
    assert (violation["reason"], violation["pods"]) == ("InvalidRequest", ["default/placed"])
    fraction = stowage("simulate", given=[node("a"), pod("p", affinity=preferring(side, 1e30))])
    assert (fraction.exit_code, "[0].weight: " in fraction.stderr) == (2, True)


@pytest.mark.parametrize("value", ["1e30", "-1e30", "1e999", "nan", "9" * 400, "lots"], ids=lambda value: value[:5])
def test_an_aggregates_multiplier_is_refused_and_the_configured_one_applies(value, caplog):
    odd = aggregate("odd", hosts=["small", "big"], metadata={"ram_weight_multiplier": value})
    given = [node("small", memory="8Gi"), node("big", memory="64Gi"), odd, pod("p"), pod("q")]

    assert placements(given=given) == {"p": "big", "q": "big"}
    assert caplog.text.count("HostAggregate odd: ram_weight_multiplier: expected a number") == 1
    (finding,) = report("validate", given=given)["findings"]
    assert (finding["severity"], finding["code"]) == ("error", "invalid-value")

"""`stowage simulate` gives each scenario folder the result that the end-to-end tests see on a real control plane."""

import json
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from stowage_cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
# For each folder: how many pods each used host gets, fullest first, and how many pods get none.
RESULTS = {
    "g1-affinity": ([2], 1),
    "g1-affinity-initial-size": ([], 3),
    "g2-soft-affinity": ([2, 1], 0),
    "g2-soft-affinity-initial-size": ([2, 1], 0),
    "g3-anti-affinity": ([1, 1], 1),
    "g3-anti-affinity-initial-size": ([], 3),
    "g4-soft-anti-affinity": ([2, 1], 0),
    "g4-soft-anti-affinity-initial-size": ([2, 1], 0),
    "g5-affinity-fits": ([3], 0),
    "g5-affinity-fits-initial-size": ([3], 0),
    "n1-required-label": ([2, 2], 1),
    "n2-not-this-node": ([2, 2], 0),
    "n3-preferred-label": ([1, 1], 0),
    "n4-preferred-weights": ([2, 1], 0),
    "p1-same-host": ([4], 0),
    "p2-other-host": ([2, 1, 1], 0),
    "p3-same-zone": ([2, 2], 0),
    "p4-other-zone": ([2, 2], 0),
    "p5-other-namespace": ([1, 1], 1),
    "p6-preferred-nodes-one-each": ([1, 1, 1], 0),
    "p7-one-pod-must-match": ([], 1),
    "f1-most-free-memory": ([1], 0),
    "f2-retry": ([1], 0),
    "f3-image-architecture": ([], 1),
    "f4-flavor-architecture": ([2, 2], 0),
    "f5-cpu-overcommit": ([32], 2),
    "f6-ram-overcommit": ([3, 2], 1),
    "f7-numa": ([1], 2),
    "f8-nova-conf": ([4, 3], 3),
    "r1-brokers-on-local-volumes": ([2, 2, 2, 1, 1, 1], 0),
    "r2-ordered-stateful-set": ([3, 1, 1], 0),
    "r3-competing-groups": ([1, 1, 1], 3),
    "r4-rolling-update": ([2, 2, 2], 0),
    "r5-live-migration": ([1], 0),
    "r6-dev-beside-production": ([8, 4], 2),
    "r7-dedicated-hosts": ([1], 2),
    "r8-pods-before-resources": ([1, 1], 0),
    "r9-spread-replicas": ([2, 2, 2, 2, 2], 0),
    "r10-preemption": ([], 1),  # A simulation evicts nothing.
}
SCENARIOS = sorted(file.parent.name for file in EXAMPLES.glob("*/1-cluster.yaml") if file.parent.name[1].isdigit())


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_is_valid_indexed_and_simulates_by_itself(name: str):
    validated = CliRunner().invoke(main, ["validate", "-f", str(EXAMPLES / name)])
    simulated = CliRunner().invoke(main, ["simulate", "-f", str(EXAMPLES / name), "-o", "json"])

    hosts = Counter(pod["node"] for pod in json.loads(simulated.stdout)["pods"])
    unplaced = hosts.pop(None, 0)
    assert (sorted(hosts.values(), reverse=True), unplaced) == RESULTS[name]
    assert validated.exit_code == 0, validated.output
    assert f"]({name})" in (EXAMPLES / "README.md").read_text()

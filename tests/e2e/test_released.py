"""The compatibility promises that need an API server. tests/unit/released has the rest."""

import json

import pytest
import yaml

from tests.e2e.harness import aggregate, node, pod, wait_for
from tests.unit.released.release import RELEASES, shape

CLEANUP_KEYS = {
    "$.dryRun is bool",
    *(f"$.workloads[].{key} is str" for key in ("namespace", "kind", "name", "reasons[]")),
    *(f"$.nodes[].{key} is str" for key in ("name", "labels.tier", "taints[]")),
}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_todays_crds_keep_every_stored_field(cluster, release):
    for stored in yaml.safe_load_all((release / "resources.yaml").read_text()):
        kind, meta = stored["kind"], stored["metadata"]
        kept = cluster.api.create(stored)
        if "status" in stored:
            kept = cluster.api.patch(kind, meta["name"], {"status": stored["status"]}, subresource="status")
        for part in stored.keys() & {"spec", "status"}:
            assert kept[part].items() >= stored[part].items(), meta["name"]


def test_cleanup_keeps_its_json_keys(cluster):
    operator = cluster.sandbox.start_operator()
    taint = {"key": "pool", "effect": "NoSchedule"}
    cluster.create(node("a"), aggregate("gear", hosts=["a"], nodeLabels={"tier": "gold"}, taints=[taint]), pod("web"))
    wait_for(lambda: "tier" in cluster.node_labels("a"), "the operator's label")
    operator.stop()
    result = cluster.cli("cleanup", "--dry-run", "-o", "json")
    assert result.returncode == 0, result.stderr
    assert CLEANUP_KEYS - set(shape(json.loads(result.stdout))) == set()

"""`validate` and `import` against the real API server."""

import json
from pathlib import Path

import pytest

from stowage_cli.inputs.catalog import is_known, misnamed
from stowage_cli.inputs.document import Document, Location
from stowage_cli.openstack.importer import as_yaml, import_openstack
from stowage_cli.sandbox import ApiError
from stowage_cli.validate import validate
from tests.e2e.harness import Cluster
from tests.e2e.inputs.dry_run import dry_run
from tests.e2e.inputs.verdicts import verdicts
from tests.unit.inputs.support import OPENSTACK

CASES = [pytest.param(title, obj, accepted, id=title) for title, obj, accepted in verdicts()]
# Kubernetes 1.32 stores this, though it can match no node.
REFUSED_SINCE_1_33 = "node term - {matchExpressions: [{key: a, operator: In, values: [a b]}]}"


@pytest.mark.parametrize(("title", "obj", "accepted"), CASES)
def test_validate_finds_an_error_exactly_when_the_api_server_refuses(
    shared_cluster: Cluster, tmp_path: Path, title: str, obj: dict, accepted: bool
) -> None:
    path = tmp_path / "object.json"
    path.write_text(json.dumps(obj))
    errors = [finding for finding in validate([str(path)]).findings if finding.severity == "error"]

    if accepted:
        dry_run(shared_cluster, obj)
        assert errors == []
    elif title == REFUSED_SINCE_1_33 and shared_cluster.api.request("GET", "/version")["minor"] == "32":
        dry_run(shared_cluster, obj)
        assert errors
    else:
        with pytest.raises(ApiError) as refusal:
            dry_run(shared_cluster, obj)
        assert refusal.value.status in (400, 403, 422)
        assert errors, refusal.value


def test_no_kind_that_the_api_server_serves_is_taken_for_a_misspelling(shared_cluster: Cluster) -> None:
    rows = [line.split() for line in shared_cluster.kubectl("api-resources", "--no-headers").stdout.splitlines()]
    served = [Document({"apiVersion": row[-3], "kind": row[-1]}, Location("served")) for row in rows]

    assert "PersistentVolume" in [each.kind for each in served]
    assert [each.kind for each in served if not is_known(each) and misnamed(each)] == []


def test_kubectl_applies_what_import_prints_and_reads_the_same_values(shared_cluster: Cluster, tmp_path: Path) -> None:
    resources = import_openstack([str(OPENSTACK)]).resources
    path = tmp_path / "imported.yaml"
    path.write_text(as_yaml(resources))

    applied = shared_cluster.kubectl("create", "--dry-run=server", "-o", "jsonpath={.spec}{'\\n'}", "-f", path)

    assert applied.returncode == 0, applied.stderr
    stored = [json.loads(line) for line in applied.stdout.splitlines()]
    assert len(stored) == len(resources) > 10
    for spec, resource in zip(stored, resources, strict=True):
        assert spec.items() >= resource["spec"].items()

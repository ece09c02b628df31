"""NUMA cells follow a pod that is resized in place."""

import json

import pytest

from stowage.api import keys
from tests.e2e.harness import Cluster, wait_until_equal
from tests.e2e.harness.builders import node, pod

ONE_CELL = {keys.EXTRA_SPECS: json.dumps({"hw:numa_nodes": "1"})}
# Kubernetes 1.32 has it off by default.
pytestmark = pytest.mark.feature_gates("InPlacePodVerticalScaling=true")


def set_cpu(stowage: Cluster, subresource: str, container: str, cpu: int) -> None:
    patch = json.dumps([{"op": "add", "path": f"{container}/resources", "value": {"requests": {"cpu": str(cpu)}}}])
    done = stowage.kubectl("patch", "pod", "first", f"--subresource={subresource}", "--type=json", "-p", patch)
    assert done.returncode == 0, done.stderr


def report(stowage: Cluster, cpu: int) -> None:
    """What a kubelet writes and the sandbox's does not. The API server allows no resize without it."""
    set_cpu(stowage, "status", "/status/containerStatuses/0", cpu)


def resize(stowage: Cluster, cpu: int) -> None:
    set_cpu(stowage, "resize", "/spec/containers/0", cpu)
    report(stowage, cpu)


def test_a_cell_fills_when_its_pod_grows_and_empties_when_it_shrinks(stowage: Cluster):
    cells = {"numa": [{"cpus": 8, "memory": "16Gi"}, {"cpus": 4, "memory": "16Gi"}]}
    stowage.given(node("a", cpu=16, annotations={keys.INVENTORY: json.dumps(cells)}))
    stowage.create(pod("first", cpu=2, annotations=ONE_CELL))
    wait_until_equal(lambda: [each["status"]["phase"] for each in stowage.pods()], ["Running"])
    report(stowage, 2)

    resize(stowage, 6)
    stowage.create(pod("second", cpu=6, annotations=ONE_CELL))
    stowage.wait_pending("second", "NUMATopologyFilter")

    resize(stowage, 2)
    assert stowage.wait_placed("second") == "a"

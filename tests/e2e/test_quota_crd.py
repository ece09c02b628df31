"""PlacementQuota on a real API server, and without its CRD."""

from stowage.api.crds import crd_documents
from tests.e2e.harness import node, pod, wait_for
from tests.e2e.harness.builders import STOWAGE

CRD = "placementquotas.stowage.dev"


def test_kubectl_shows_the_use_beside_the_limits(cluster):
    spec = {"hard": {"instances": 20, "vcpus": 80, "ram": "256Gi", "disk": "2Ti"}, "aggregate": "gpu"}
    cluster.create({"apiVersion": STOWAGE, "kind": "PlacementQuota", "metadata": {"name": "q"}, "spec": spec})
    used = {"instances": 3, "vcpus": 12, "ram": "48Gi", "disk": "0"}
    cluster.api.patch("PlacementQuota", "q", {"status": {"used": used}}, "default", subresource="status")

    row = cluster.kubectl("get", "pquota", "-o", "wide", "--no-headers").stdout.split()
    assert row[:-1] == ["q", "gpu", "3", "20", "12", "80", "48Gi", "256Gi", "0", "2Ti"]


def test_pods_are_placed_and_explained_without_the_crd(cluster):
    try:
        cluster.api.delete("CustomResourceDefinition", CRD)
        wait_for(lambda: not cluster.api.find("CustomResourceDefinition", CRD))
        cluster.run_stowage()
        cluster.create(node("only"), pod("p"))

        assert cluster.wait_placed("p") == "only"
        assert cluster.cli("explain", "p").returncode == 0
    finally:
        cluster.sandbox.install_crds(crd_documents())

"""One operator for a whole module, with just the rights that the chart gives it."""

import pytest

from tests.e2e.harness import ROOT, read_manifests
from tests.e2e.harness.cluster import STOWAGE

_RBAC = "rbac.authorization.k8s.io/v1"
_NAME = "operator-under-test"


@pytest.fixture(scope="module")
def module_operator(shared_cluster):
    box = shared_cluster.sandbox
    box.remove(*STOWAGE)
    installed = read_manifests(ROOT / "deploy" / "stowage.yaml")
    role = next(
        each for each in installed if (each["kind"], each["metadata"]["name"]) == ("ClusterRole", "stowage-operator")
    )
    meta = {"name": _NAME}
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": _NAME},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": _NAME}],
    }
    box.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": meta})
    box.api.apply({"apiVersion": _RBAC, "kind": "ClusterRole", "metadata": meta, "rules": role["rules"]})
    box.api.apply({"apiVersion": _RBAC, "kind": "ClusterRoleBinding", "metadata": meta, **binding})
    component = box.start_operator(flags=[f"--kubeconfig={box.service_account_kubeconfig('default', _NAME)}"])
    # The sandbox ends what it knows of after each test.
    del box.components["operator"]
    yield component
    component.stop()


@pytest.fixture
def operator(module_operator, cluster):
    cluster.sandbox.components["operator"] = module_operator
    start = module_operator.log_file.stat().st_size
    yield module_operator
    del cluster.sandbox.components["operator"]
    assert "Traceback" not in module_operator.log(offset=start)

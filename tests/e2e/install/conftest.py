"""These tests have a control plane of their own, since a release changes what the whole cluster admits."""

from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("tests.e2e.install.release")

from stowage_cli.sandbox import Sandbox  # noqa: E402
from tests.e2e.harness import Cluster  # noqa: E402
from tests.e2e.install.release import Release  # noqa: E402


@pytest.fixture(scope="package")
def shared_cluster() -> Iterator[Cluster]:
    """Its CRDs come from `helm install`, and its controllers have only their own rights, as in a real cluster."""
    with Sandbox() as sandbox:
        sandbox.start_kubernetes(crds=False, controllers=False)
        sandbox.start_controller_manager(flags=["--use-service-account-credentials"])
        cluster = Cluster(sandbox)
        Release(cluster).install()
        # Or the first test could take these pods for those of its own values.
        cluster.reset()
        yield cluster


@pytest.fixture
def release(cluster: Cluster) -> Release:
    return Release(cluster)

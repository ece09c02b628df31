"""What the chart's roles and admission policies let a namespace's editor do."""

from collections.abc import Callable, Iterator
from itertools import cycle

import pytest
import yaml

from charts.generate import NAMESPACE
from stowage.api import keys
from stowage_cli.sandbox import ApiError, Client, Object
from tests.e2e.harness import (
    Cluster,
    aggregate,
    deployment,
    flavor,
    group,
    namespace,
    node,
    pod,
    stateful_set,
    wait_for,
    wait_until_equal,
)
from tests.e2e.install.release import Release

TENANT = "tenant"
CLAIM = {keys.CLAIM: "{}"}
RBAC = "rbac.authorization.k8s.io"
NOT_ASKED_BY_ANNOTATION = {
    keys.PREFIX,
    keys.API_VERSION,
    keys.SERVER_GROUP,
    keys.CLAIM,
    keys.WOKEN,
    keys.INVENTORY,
    keys.MANAGED_LABELS,
}
DAEMON_SET = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}


def client_for(cluster: Cluster, account_namespace: str, account: str) -> Client:
    kubeconfig = yaml.safe_load(cluster.sandbox.service_account_kubeconfig(account_namespace, account).read_text())
    return Client(cluster.sandbox.server, cluster.sandbox.keys.ca, kubeconfig["users"][0]["user"]["token"])


def grant(cluster: Cluster, role: str) -> None:
    cluster.api.apply(
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": role, "namespace": TENANT},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": role, "namespace": TENANT}],
        }
    )
    cluster.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": role, "namespace": TENANT}})


def refusal(action: Callable[[], object]) -> str:
    try:
        action()
    except ApiError as error:
        return f"{error.status} {error}"
    return ""


def dry_run(client: Client, obj: Object) -> None:
    client.request("POST", f"/api/v1/namespaces/{TENANT}/pods", obj, query={"dryRun": "All"})


def tenant_pod(name: str = "web", *, owner: Object | None = None, **options) -> Object:
    made = pod(name, namespace=TENANT, **options)
    made["metadata"]["ownerReferences"] = [owner] if owner else []
    return made


def batch(kind: str, template: Object) -> Object:
    spec = {"template": deployment(template, 1)["spec"]["template"]}
    spec["template"]["spec"]["restartPolicy"] = "Never"
    if kind == "CronJob":
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    return {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": "web", "namespace": TENANT}, "spec": spec}


def daemon_set(template: Object) -> Object:
    made = deployment(template, 1) | {"kind": "DaemonSet"}
    del made["spec"]["replicas"]
    return made


SHAPES = {
    "Pod": lambda template: template,
    "Deployment": lambda template: deployment(template, 1),
    "StatefulSet": lambda template: stateful_set(template, 1),
    "DaemonSet": daemon_set,
    "Job": lambda template: batch("Job", template),
    "CronJob": lambda template: batch("CronJob", template),
}


@pytest.fixture(scope="module")
def clients(shared_cluster: Cluster) -> Iterator[dict[str, Client]]:
    """By role. `cluster-admin` is bound in the namespace alone: a tenant with wildcards."""
    Release(shared_cluster).install()
    shared_cluster.create(namespace(TENANT))
    found = {"extender": client_for(shared_cluster, NAMESPACE, "stowage-scheduler")}
    for role in ("view", "edit", "cluster-admin"):
        grant(shared_cluster, role)
        found[role] = client_for(shared_cluster, TENANT, role)
    for forbidden in (tenant_pod(annotations=CLAIM), tenant_pod(owner=DAEMON_SET)):
        wait_for(lambda each=forbidden: "Only" in refusal(lambda: dry_run(found["edit"], each)), "the policies")
    yield found
    for client in found.values():
        client.close()


@pytest.fixture
def tenant(cluster: Cluster, clients: dict[str, Client]) -> Client:
    return clients["edit"]


def binding(annotations: dict[str, str]) -> Object:
    metadata = {"name": "web", "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"kind": "Node", "name": "a"}}


@pytest.fixture
def placed(tenant: Client, clients: dict[str, Client]) -> None:
    """The pod `web`, with a claim that the extender's service account wrote."""
    tenant.create(tenant_pod())
    clients["extender"].request("POST", f"/api/v1/namespaces/{TENANT}/pods/web/binding", binding(CLAIM))


def test_an_editor_manages_its_own_groups_and_a_viewer_reads_them(tenant: Client, clients: dict[str, Client]):
    tenant.create(group("db", "anti-affinity", namespace=TENANT))
    tenant.patch("ServerGroup", "db", {"spec": {"maxPerDomain": 2}}, TENANT)

    assert clients["view"].get("ServerGroup", "db", TENANT)["spec"]["maxPerDomain"] == 2
    assert refusal(lambda: clients["view"].delete("ServerGroup", "db", TENANT)).startswith("403")
    assert refusal(lambda: tenant.create(group("db", "affinity", namespace="default"))).startswith("403")
    started = {"status": {"started": True}}
    assert refusal(lambda: tenant.patch("ServerGroup", "db", started, TENANT, subresource="status")).startswith("403")
    tenant.delete("ServerGroup", "db", TENANT)
    assert not tenant.items("ServerGroup", TENANT)


@pytest.mark.parametrize(
    "obj",
    [
        aggregate("gold", hosts=["a"]),
        flavor("gold", 1, "1Gi"),
        flavor("gold", 1, "1Gi") | {"kind": "ImageProfile", "spec": {"images": ["*"], "properties": {"a": "b"}}},
    ],
    ids=lambda obj: obj["kind"],
)
def test_an_editor_cannot_touch_the_cluster_wide_resources(cluster: Cluster, tenant: Client, obj: Object):
    assert refusal(lambda: tenant.create(obj)).startswith("403")
    cluster.create(obj)

    assert refusal(lambda: tenant.patch(obj["kind"], "gold", {"metadata": {"labels": {"a": "b"}}})).startswith("403")
    assert refusal(lambda: tenant.delete(obj["kind"], "gold")).startswith("403")


@pytest.mark.parametrize("kind", SHAPES)
def test_a_tenant_cannot_create_a_claim(tenant: Client, kind: str):
    assert "Only Stowage" in refusal(lambda: tenant.create(SHAPES[kind](tenant_pod(annotations=CLAIM))))

    tenant.create(SHAPES[kind](tenant_pod()))
    tenant.delete(kind, "web", TENANT)


def test_a_claim_cannot_be_added_to_a_template_later(tenant: Client):
    tenant.create(deployment(tenant_pod(), 0))
    patch = {"spec": {"template": {"metadata": {"annotations": CLAIM}}}}

    assert "Only Stowage" in refusal(lambda: tenant.patch("Deployment", "web", patch, TENANT))


@pytest.mark.parametrize("subresource", ["", "status"])
@pytest.mark.parametrize("annotations", [{keys.CLAIM: "less"}, {keys.CLAIM: None}, None])
def test_no_tenant_can_change_or_remove_a_claim(placed, clients: dict[str, Client], subresource: str, annotations):
    patch = {"metadata": {"annotations": annotations}}

    message = refusal(lambda: clients["cluster-admin"].patch("Pod", "web", patch, TENANT, subresource=subresource))

    assert "Only Stowage" in message


@pytest.mark.parametrize("path", ["pods/web/binding", "bindings"])
def test_a_tenants_own_binding_cannot_carry_a_claim(tenant: Client, clients: dict[str, Client], path: str):
    tenant.create(tenant_pod())

    def bind(annotations: dict[str, str]) -> None:
        clients["cluster-admin"].request("POST", f"/api/v1/namespaces/{TENANT}/{path}", binding(annotations))

    assert "Only Stowage" in refusal(lambda: bind(CLAIM))
    bind({})


def test_updates_that_keep_the_claim_pass(placed, tenant: Client, clients: dict[str, Client]):
    tenant.patch("Pod", "web", {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}, TENANT)
    clients["cluster-admin"].patch("Pod", "web", {"status": {"phase": "Running"}}, TENANT, subresource="status")

    assert tenant.get("Pod", "web", TENANT)["metadata"]["annotations"] == CLAIM | {"c": "d"}


def test_a_tenant_cannot_pose_as_a_daemon_sets_pod(tenant: Client):
    assert "Only the DaemonSet controller" in refusal(lambda: tenant.create(tenant_pod(owner=DAEMON_SET)))

    tenant.create(tenant_pod())
    later = {"metadata": {"ownerReferences": [DAEMON_SET]}}
    assert "Only the DaemonSet controller" in refusal(lambda: tenant.patch("Pod", "web", later, TENANT))


def test_a_real_daemon_set_gets_its_pods_and_they_can_be_edited(cluster: Cluster, tenant: Client):
    cluster.create(node("a"))
    tenant.create(daemon_set(tenant_pod()))
    (made,) = wait_for(lambda: cluster.pods(namespace=TENANT), "the DaemonSet's pod")

    edited = tenant.patch("Pod", made["metadata"]["name"], {"metadata": {"labels": {"a": "b"}}}, TENANT)

    assert edited["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"


def warnings(cluster: Cluster, *objects: Object) -> list[str]:
    file = cluster.sandbox.write("objects.yaml", yaml.safe_dump_all(objects))
    result = cluster.kubectl("create", "--dry-run=server", f"--as=system:serviceaccount:{TENANT}:edit", "-f", file)
    assert result.returncode == 0, result.stderr
    return [line.partition("'stowage-ignored-keys': ")[2] for line in result.stderr.splitlines()]


def test_stowages_keys_under_another_scheduler_draw_a_warning(cluster: Cluster, tenant: Client):
    def uses(key: str) -> Object:
        return tenant_pod(annotations={key: "x"}, schedulerName="default-scheduler")

    names = {value for value in vars(keys).values() if isinstance(value, str) and value.startswith(keys.PREFIX)}
    asked = sorted(names - NOT_ASKED_BY_ANNOTATION)
    objects = [shape(uses(key)) for key, shape in zip(asked, cycle(SHAPES.values()))]
    objects.append(tenant_pod(group="db", schedulerName="default-scheduler"))

    expected = [f"Only Stowage acts on {key}: set schedulerName to stowage" for key in [*asked, keys.SERVER_GROUP]]
    wait_until_equal(lambda: warnings(cluster, *objects), expected)


def test_other_pods_draw_no_warning(cluster: Cluster, tenant: Client):
    plain = tenant_pod(schedulerName="default-scheduler", nodeSelector={keys.AVAILABILITY_ZONE: "a"})

    assert warnings(cluster, plain, *(shape(tenant_pod(group="db")) for shape in SHAPES.values())) == []

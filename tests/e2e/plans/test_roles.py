"""Plans under the chart's own roles."""

from charts.generate import NAMESPACE, render
from stowage.api.crds import crd_documents
from tests.e2e.harness import Cluster, deployment, group, namespace, node, pod, wait_for
from tests.e2e.plans.support import move, nodes_of, plan, reaches, running

ACCESS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding")


def kubeconfig(cluster: Cluster, account):
    path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/stowage-{account}/token"
    token = cluster.api.request("POST", path, {"spec": {}})["status"]["token"]
    return f"--kubeconfig={cluster.sandbox.write_kubeconfig(account, token)}"


def test_the_cron_job_repairs_and_without_rights_or_the_crd_all_else_goes_on(cluster: Cluster, request):
    box, objects = cluster.sandbox, render({"plans": {"cronJob": {"enabled": True}}})
    cluster.create(namespace(NAMESPACE))
    for each in (each for each in objects if each["kind"] in ACCESS):
        cluster.api.apply(each)
        meta = each["metadata"]
        request.addfinalizer(
            lambda kind=each["kind"], meta=meta: cluster.api.delete(kind, meta["name"], meta.get("namespace"))
        )
    operator = box.start_operator(flags=[kubeconfig(cluster, "operator")], wait=False)
    extender = box.start_extender(flags=[kubeconfig(cluster, "scheduler")])
    box.start_scheduler(box.scheduler_config(extender))
    cluster.given(node("a"))
    cluster.create(deployment(pod("web"), 2))
    running(cluster, "web", 2)
    cluster.given(node("b"), group("web", "anti-affinity", podSelector={"matchLabels": {"app": "web"}}))

    [job] = (each["spec"]["jobTemplate"]["spec"]["template"]["spec"] for each in objects if each["kind"] == "CronJob")
    arguments = [each for each in job["containers"][0]["args"] if not each.startswith("--config")]
    result = cluster.cli("plan", *arguments, kubeconfig(cluster, "plan"))
    assert result.returncode == 0, result.stderr
    assert nodes_of(cluster, "web") == ["a", "b"]

    roles = {
        each["metadata"]["name"]: each for each in render({"plans": {"evict": False}}) if each["kind"] == "ClusterRole"
    }
    cluster.api.apply(roles["stowage-operator"])
    cluster.create(node("c"), plan("refused", {"cordon": ["c"], "moves": [move(running(cluster, "web", 2)[0], "c")]}))
    assert "plans.evict" in reaches(cluster, "refused", "Failed", "Forbidden")["message"]

    # The operator misses the CRD, and the extender the right to list it.
    request.addfinalizer(lambda: box.install_crds(crd_documents()))
    for rule in roles["stowage-extender"]["rules"]:
        rule["resources"] = [each for each in rule["resources"] if each != "moveplans"]
    cluster.api.apply(roles["stowage-extender"])
    cluster.api.delete("CustomResourceDefinition", "moveplans.stowage.dev")
    wait_for(lambda: not cluster.api.find("CustomResourceDefinition", "moveplans.stowage.dev"), "the CRD to go")
    operator.restart(wait=False)
    extender.restart()
    cluster.api.patch("Deployment", "web", {"spec": {"replicas": 3}})
    wait_for(lambda: "default.group.stowage.dev/web" in cluster.node_labels("c"), "the third pod, and its node's label")
    assert "going without moveplans" in extender.log()

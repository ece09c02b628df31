import json

import pytest

from tests.e2e.harness import EXAMPLES, aggregate, deployment, flavor, group, node, pod
from tests.unit.reports.support import fleet, lines, owned, report, required, stowage

TAINT = {"key": "pool", "value": "gpu", "effect": "NoSchedule"}


def nodes(name, given, *flags):
    return {each["name"]: each for each in report("explain", name, *flags, given=given)["nodes"]}


def verdict(name, given, *flags):
    return stowage("explain", name, *flags, given=given).stdout.splitlines()[0]


def test_json_has_every_node_with_ties_ranked_equal():
    given = [node("big", memory="64Gi"), node("twin", memory="64Gi"), node("small"), node("off", unschedulable=True)]
    found = nodes("web", [*given, pod("web")])
    assert {name: each["rank"] for name, each in found.items()} == {"big": 1, "twin": 1, "small": 2, "off": None}
    keys = ("feasible", "filter", "reason", "scores")
    assert [found["big"][key] for key in keys] == [True, None, None, {"weighers": 1.0}]
    assert [found["off"][key] for key in keys] == [False, "ComputeFilter", "the host is cordoned: it is cordoned", {}]


def test_it_opens_with_a_verdict_and_then_the_funnel():
    result = stowage("explain", "db-2", "-f", EXAMPLES / "quickstart")
    assert result.exit_code == 1
    assert lines(result)[:6] == [
        "default/db-2 fits 0 of 4 nodes: on 3 of them, server group db (anti-affinity) has a member in this rack.",
        "",
        "Nodes left after each filter",
        "at the start 4",
        "ServerGroupAntiAffinityFilter -3 1",
        "DedicatedCloudFilter -1 0",
    ]
    assert "in the way: group default/db, pod default/db-0, pod default/db-1" in lines(result)
    assert "in the way: aggregate bank" in lines(result)


def test_the_verdict_prefers_a_rule_that_refuses_every_node():
    given = [node("a", cpu=1, taints=[TAINT]), node("b", cpu=1, taints=[TAINT]), node("c", taints=[TAINT], ready=False)]
    assert verdict("web", [*given, pod("web", cpu=2)]).endswith("on every one, node has an untolerated taint.")


def test_scores_are_shown_by_tier():
    preferred = [{"weight": 1, "preference": {"matchExpressions": [{"key": "ssd", "operator": "Exists"}]}}]
    web = pod(
        "web", group="web", affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    )
    scene = [
        node("a", memory="33Gi", labels={"ssd": "yes"}),
        node("b", memory="16Gi"),
        group("web", "soft-anti-affinity"),
    ]
    result = stowage("explain", "web", given=[*scene, pod("old", memory="1Gi", group="web", nodeName="a"), web])
    assert result.exit_code == 0
    assert lines(result)[-3:] == ["RANK NODE GROUPS PREFERENCES RAMWeigher", "1 b 0 0 0.5", "2 a -1 200 1"]


def test_the_nearest_miss_weighs_every_check_that_a_node_fails():
    nearly_but = node("nearly-but", cpu="3900m", taints=[TAINT], unschedulable=False)
    found = nodes("web", [nearly_but, node("short", cpu=4), pod("old", cpu=2, nodeName="short"), pod("web", cpu=4)])
    assert list(found) == ["short", "nearly-but"]
    assert "TaintToleration" in [each["filter"] for each in found["nearly-but"]["failures"]]


@pytest.mark.parametrize(
    ("scene", "web", "name", "blockers"),
    [
        ([node("a", taints=[TAINT])], pod("web"), "TaintToleration", []),
        (
            [node("a", resources={"pods": "1"}), pod("old", nodeName="a")],
            pod("web"),
            "NodeResourcesFit",
            ["pod default/old"],
        ),
        (
            [
                node("a"),
                aggregate("dev", hosts=["a"], metadata={"cpu_allocation_ratio": "4"}),
                pod("old", cpu=6, nodeName="a"),
            ],
            pod("web", cpu=6),
            "NodeResourcesFit",
            ["pod default/old"],
        ),
    ],
    ids=["taint", "pod count", "requests"],
)
def test_the_schedulers_own_checks_are_modelled(scene, web, name, blockers):
    (failure,) = nodes("web", [*scene, web])["a"]["failures"]
    assert (failure["filter"], failure["blockers"]) == (name, blockers)


def test_it_says_what_it_does_not_model_and_which_extra_specs_nothing_reads():
    specs = {"stowage.dev/extra-specs": "{hw:numa_node: 2, quota:cpu_shares: 5, trait:CUSTOM_X: forbidden}"}
    given = [
        node("a"),
        pod("web", annotations=specs, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "v"}}]),
    ]
    assert report("explain", "web", given=given)["unreadExtraSpecs"] == ["hw:numa_node", "quota:cpu_shares"]
    text = stowage("explain", "web", given=given).stdout
    assert "no enabled filter reads 2 extra specs: hw:numa_node, quota:cpu_shares" in text
    assert "not checked: volume claims that were not read" in text


def test_a_running_pod_is_judged_without_itself():
    given = [node("a", cpu=4), pod("web", cpu=3, nodeName="a"), pod("other", cpu=2, nodeName="a")]
    result = stowage("explain", "web", given=given)
    assert result.exit_code == 0
    assert lines(result)[0] == "default/web is on a; placed afresh, it fits 0 of 1 node: not enough free CPU."
    assert "a needs 3 CPU, 2 CPU free: 2 CPU used of 4 CPU x 1" in lines(result)


def test_a_pod_that_fits_and_yet_was_refused_has_the_schedulers_words():
    message = "0/1 nodes are available: 1 node(s) had volume node affinity conflict."
    condition = {"type": "PodScheduled", "status": "False", "message": f"{message} preemption: not helpful"}
    text = lines(stowage("explain", "web", given=[node("a"), pod("web") | {"status": {"conditions": [condition]}}]))
    assert text[0].endswith("though the scheduler last refused it (see the notes).")
    assert text[-1] == f"- the scheduler last said: {message}"


def test_a_new_node_is_advised_only_if_its_daemons_would_leave_room():
    def advice(owner):
        given = [node("a", cpu=4), owned(pod("agent", cpu=1, nodeName="a"), owner), pod("web", cpu=4)]
        return [each["changes"] for each in report("explain", "web", given=given)["remedies"]]

    assert ["add a node like a"] in advice("ReplicaSet")
    assert advice("DaemonSet") == [["lower the pod's cpu request to 3"]]


def test_a_pod_at_fault_and_a_gated_pod_say_so():
    assert verdict("web", [node("a"), pod("web", annotations={"stowage.dev/flavor": "m9"})]) == (
        "default/web fits no node: Flavor 'm9' does not exist."
    )
    gated = stowage("explain", "web", given=[node("a"), pod("web", schedulingGates=[{"name": "quota"}])])
    assert gated.exit_code == 1
    assert lines(gated)[0].startswith("default/web waits for its scheduling gates (quota)")


def test_earlier_pods_of_the_files_come_first_unless_they_are_pending_in_a_dump():
    scene, first, second = [node("a", cpu=4)], pod("first", cpu=3), pod("second", cpu=3)
    assert not nodes("second", [*scene, first, second])["a"]["feasible"]
    assert nodes("second", [*scene, first, second], "--alone")["a"]["feasible"]
    for n, each in enumerate((first, second)):
        each["metadata"] |= {"resourceVersion": "7", "uid": str(n)}
    assert nodes("second", [*scene, first, second])["a"]["feasible"]


@pytest.mark.parametrize("name", [("web",), ("deploy/web",), ("shop/web",), ("Deployment/web", "-n", "shop")])
def test_a_workload_stands_for_its_last_pod(name):
    found = report("explain", *name, given=[node("a", cpu=2), deployment(pod("web", cpu=1, namespace="shop"), 3)])
    assert found["pod"]["name"].endswith("-2")
    assert not found["nodes"][0]["feasible"]


@pytest.mark.parametrize(
    ("arguments", "hint"), [(["wbe-0"], "Did you mean web-0?"), (["web-0", "-n", "bank"], "There is one in default")]
)
def test_an_unknown_pod_is_an_error_with_a_hint(arguments, hint):
    result = stowage("explain", *arguments, given=[node("a"), pod("web-0")])
    assert result.exit_code == 2
    assert hint in result.stderr


def test_it_fits_a_screen_or_two_at_5000_nodes():
    big = pod("big", namespace="shop", cpu=30, memory="100Gi", nodeSelector={"disk": "ssd"})
    text = stowage("explain", "big", "--alone", given=[*fleet(5000), big]).stdout.splitlines()
    assert text[0].startswith("shop/big fits 0 of 5,000 nodes")
    assert len(text) < 45
    assert max(map(len, text)) <= 120


def test_users_text_cannot_drive_the_terminal():
    specs = {"stowage.dev/extra-specs": json.dumps({"x:\x1b[2J\n[bold]": "1"})}
    result = stowage("explain", "web", given=[node("a"), pod("web", annotations=specs)], color=True)
    assert "x:\\x1b[2J\\n[bold]" in result.stdout
    assert "\x1b[2J" not in result.stdout


def resident(name="old", **more):
    return pod(name, nodeName="a", **more)


SPREAD = {
    "maxSkew": 1,
    "topologyKey": "rack",
    "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": {"matchLabels": {"app": "web"}},
}
CELL = [{"name": name, "allocatable": size, "available": size} for name, size in (("cpu", "4"), ("memory", "16Gi"))]
NUMA = {
    "apiVersion": "topology.node.k8s.io/v1alpha2",
    "kind": "NodeResourceTopology",
    "metadata": {"name": "a"},
    "zones": [{"name": f"node-{n}", "type": "Node", "resources": CELL} for n in range(2)],
}
# The objects with a pod that fits nowhere, the advice, and the objects once a user has followed it.
ADVICE = {
    "memory": (
        [node("a", memory="4Gi"), resident(memory="1500M"), pod("web", memory="3Gi")],
        ["lower the pod's memory request to 2665Mi"],
        [pod("web", memory="2665Mi")],
    ),
    "cordon": (
        [
            node("a", unschedulable=True, taints=[{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]),
            pod("web"),
        ],
        ["uncordon a"],
        [node("a")],
    ),
    "not ready": ([node("a", ready=False), pod("web")], ["bring a back to Ready"], [node("a")]),
    "label and taint": (
        [node("a", taints=[TAINT]), pod("web", nodeSelector={"disk": "ssd"})],
        ["label a disk=ssd", "let the pod tolerate pool=gpu:NoSchedule"],
        [
            node("a", taints=[TAINT], labels={"disk": "ssd"}),
            pod("web", nodeSelector={"disk": "ssd"}, tolerations=[TAINT]),
        ],
    ),
    "new rack": (
        [
            node("a", labels={"rack": "1"}),
            group("g", "anti-affinity", topologyKey="rack"),
            resident(group="g"),
            pod("web", group="g"),
        ],
        ["add a node like a, in a new rack"],
        [node("b", labels={"rack": "2"})],
    ),
    "initial size": (
        [node("a"), group("g", "affinity", initialSize=3), pod("web", cpu=4, group="g")],
        ["lower initialSize of ServerGroup g to 2"],
        [group("g", "affinity", initialSize=2)],
    ),
    "isolated": (
        [node("a"), aggregate("dev", hosts=["a"], isolated=True), pod("web")],
        ["annotate the pod stowage.dev/aggregate=dev"],
        [pod("web", annotations={"stowage.dev/aggregate": "dev"})],
    ),
    "metadata": (
        [
            node("a"),
            aggregate("fast", hosts=["gone"], metadata={"ssd": "true"}),
            pod("web", annotations={"stowage.dev/extra-specs": '{ssd: "true"}'}),
        ],
        ["add a to aggregate fast"],
        [aggregate("fast", hosts=["a"], metadata={"ssd": "true"})],
    ),
    "spread": (
        [
            node("a", labels={"rack": "1"}),
            node("b", cpu=0, labels={"rack": "2"}),
            resident(labels={"app": "web"}),
            pod("web", cpu=1, labels={"app": "web"}, topologySpreadConstraints=[SPREAD]),
        ],
        ["raise maxSkew to 2 in the pod's spread over rack"],
        [pod("web", cpu=1, labels={"app": "web"}, topologySpreadConstraints=[SPREAD | {"maxSkew": 2}])],
    ),
    "repelled": (
        [node("a"), resident(affinity=required("podAntiAffinity", {"app": "web"})), pod("web", labels={"app": "web"})],
        ["remove default/old from a"],
        [resident() | {"status": {"phase": "Succeeded"}}],
    ),
}


@pytest.mark.parametrize(("before", "advice", "after"), ADVICE.values(), ids=ADVICE)
def test_following_the_advice_admits_the_pod(before, advice, after):
    remedies = report("explain", "web", given=before)["remedies"]
    assert advice in [each["changes"] for each in remedies]
    assert stowage("explain", "web", given=[*before, *after]).exit_code == 0


@pytest.mark.parametrize("scene", [[node("a", cpu=4)], [node("a"), NUMA]], ids=["whole host", "NUMA cell"])
def test_advice_that_would_not_work_is_not_given(scene):
    given = [*scene, flavor("large", 6, "1Gi"), pod("web", cpu=5, annotations={"stowage.dev/flavor": "large"})]
    assert report("explain", "web", given=given)["remedies"] == []
    assert "What a needs at the least (not tried)" in stowage("explain", "web", given=given).stdout

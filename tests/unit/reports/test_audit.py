import pytest

from tests.e2e.harness import EXAMPLES, aggregate, flavor, group, node, pod
from tests.unit.reports.support import lines, owned, report, required, stowage

RACKS = [node(name, labels={"rack": name[0]}) for name in ("a1", "a2", "b1", "c1")]
WEB = {"app": "web"}
NEAR, APART = required("podAffinity", WEB, "rack"), required("podAntiAffinity", WEB, "rack")
NOT_A = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["a"]}]}]}
AVOID_A = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": NOT_A}}
SIX_CPUS = {"stowage.dev/flavor": "six"}

# The reason, the scene, and a pod's fields: it breaks the rule on a2 and keeps it on b1.
CASES = {
    "TooManyInDomain": (
        [group("g", "anti-affinity", topologyKey="rack"), pod("old", group="g", nodeName="a1")],
        {"group": "g"},
    ),
    "SplitAcrossDomains": ([group("g", "affinity"), pod("old", group="g", nodeName="b1")], {"group": "g"}),
    "DedicatedHostIntruder": ([aggregate("bank", hosts=["a2"], dedicated={"namespaces": ["bank"]})], {}),
    "AntiAffinityBroken": ([pod("old", labels=WEB, nodeName="a1", affinity=APART)], {"labels": WEB, "affinity": APART}),
    "AffinityUnmet": ([pod("old", labels=WEB, nodeName="b1")], {"labels": WEB, "affinity": NEAR}),
    "NodeSelectorUnmet": ([], {"nodeSelector": {"rack": "b"}}),
    "NodeAffinityUnmet": ([], {"affinity": AVOID_A}),
    "WrongZone": (
        [aggregate("z", hosts=["b1"], availabilityZone="z")],
        {"annotations": {"stowage.dev/availability-zone": "z"}},
    ),
    "OutsideAggregate": ([aggregate("z", hosts=["b1"])], {"annotations": {"stowage.dev/aggregate": "z"}}),
    "OverRatio": (
        [flavor("six", 6, "1Gi"), pod("old", annotations=SIX_CPUS, nodeName="a2")],
        {"annotations": SIX_CPUS},
    ),
}


def violations(*given):
    return report("audit", given=[*RACKS, *given])["violations"]


def moves(*arguments, given):
    return {each["name"]: each["node"] for each in report("audit", "--without", *arguments, given=given)["pods"]}


@pytest.mark.parametrize("reason", CASES)
def test_a_rule_is_reported_once_where_it_is_broken_and_not_where_it_holds(reason):
    scene, fields = CASES[reason]
    (found,) = violations(*scene, pod("new", nodeName="a2", **fields))
    assert found["reason"] == reason
    assert "a2" in found["nodes"]
    assert violations(*scene, pod("new", nodeName="b1", **fields)) == []


def test_soft_rules_finished_pods_and_the_first_of_an_affinity_are_no_violations():
    soft = [group("soft", "soft-anti-affinity"), *(pod(name, group="soft", nodeName="a1") for name in "xy")]
    done = pod("done", group="gone", nodeName="a1", nodeSelector={"rack": "z"}) | {"status": {"phase": "Succeeded"}}
    assert violations(*soft, done, pod("first", labels=WEB, affinity=NEAR, nodeName="a1")) == []


def test_an_aggregates_ratio_sets_the_limit():
    full = [flavor("six", 6, "1Gi"), *(pod(name, annotations=SIX_CPUS, nodeName="a1") for name in "xy")]
    assert violations(*full, aggregate("dev", hosts=["a1"], metadata={"cpu_allocation_ratio": "1.5"})) == []
    (found,) = violations(*full, aggregate("dev", hosts=["a1"], metadata={"cpu_allocation_ratio": "1.25"}))
    assert found["message"] == "its pods' cpu comes to 12, over the 10 that 8 x cpu_allocation_ratio 1.25 allows"


def test_a_missing_group_is_reported_once_for_its_placed_and_pending_pods():
    (found,) = violations(pod("x", group="db", nodeName="a1"), pod("y", group="db"))
    assert (found["reason"], found["subject"]) == ("MissingServerGroup", "ServerGroup default/db")
    assert found["pods"] == ["default/x", "default/y"]


def test_text_names_the_intruder_and_exit_status_follows():
    broken = stowage("audit", "-f", EXAMPLES / "r7-dedicated-hosts")
    assert broken.exit_code == 1
    assert "pod shop/intruder runs on vault01" in broken.stdout
    sound = stowage("audit", given=RACKS)
    assert sound.exit_code == 0
    assert sound.stdout.startswith("Every hard rule holds for 0 pods on 4 nodes")


BROKERS = [
    *RACKS,
    group("g", "anti-affinity", topologyKey="rack"),
    *(owned(pod(f"broker-{name[0]}", group="g", nodeName=name)) for name in ("a1", "b1", "c1")),
]


def test_a_drained_nodes_pod_moves_within_its_rack():
    result = stowage("audit", "--without", "a1", given=BROKERS)
    assert result.exit_code == 0
    assert lines(result) == [
        "Without a1, 1 pod would move and none be stranded.",
        "",
        "POD FROM TO",
        "default/broker-a a1 a2",
    ]


@pytest.mark.parametrize(
    "rack",
    [["a1", "a2"], ["a1,a2"], ["a1", "--without=a2"], ["rack=a"], ["rack notin (b, c),!gpu"], ["rack!=b,rack!=c"]],
)
def test_the_loss_of_a_rack_strands_its_member(rack):
    found = report("audit", "--without", *rack, given=BROKERS)
    assert found["without"] == ["a1", "a2"]
    assert [(each["name"], each["from"], each["node"]) for each in found["pods"]] == [("broker-a", "a1", None)]
    assert found["pods"][0]["reason"].startswith("0/2 nodes are available: 2 ServerGroupAntiAffinityFilter")
    assert stowage("audit", "--without", *rack, given=BROKERS).exit_code == 1


@pytest.mark.parametrize(
    ("wanted", "message"),
    [("a11", "Did you mean a1?"), ("rack=z", "no node has such labels"), ("rack=(", "cannot read")],
)
def test_nodes_that_do_not_exist_are_an_error(wanted, message):
    result = stowage("audit", "--without", wanted, given=RACKS)
    assert result.exit_code == 2
    assert message in result.stderr


def test_evicted_pods_compete_for_room_by_priority_and_keep_their_own_rules():
    taint = {"key": "pool", "effect": "NoSchedule"}
    pods = [
        pod("low", cpu=3, nodeName="old"),
        pod("urgent", cpu=3, nodeName="old", priority=10),
        pod("tolerant", cpu=3, nodeName="old", tolerations=[{"operator": "Exists"}], nodeSelector={"pool": "x"}),
    ]
    nodes = [
        node("old", cpu=64, labels={"pool": "x"}),
        node("new", cpu=4),
        node("pool", taints=[taint], labels={"pool": "x"}),
    ]
    assert moves("old", given=[*nodes, *pods]) == {"low": None, "urgent": "new", "tolerant": "pool"}


def test_daemon_and_static_pods_go_with_their_node_and_a_bare_pod_is_pointed_out():
    pods = [owned(pod(kind.lower(), nodeName="a1"), kind) for kind in ("DaemonSet", "Node")] + [
        pod("bare", nodeName="a1")
    ]
    found = report("audit", "--without", "a1", given=[*RACKS, *pods])
    assert [(each["name"], each["controlled"]) for each in found["pods"]] == [("bare", False)]
    assert "no controller would create default/bare again" in found["notes"][0]


def test_a_lost_domain_still_counts_in_a_hard_topology_spread():
    spread = [
        {
            "maxSkew": 1,
            "topologyKey": "rack",
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": WEB},
        }
    ]
    pods = [
        pod(f"web-{name}", labels=WEB, nodeName=name, topologySpreadConstraints=spread) for name in ("a1", "b1", "c1")
    ]
    assert moves("c1", given=[*RACKS, *pods]) == {"web-c1": None}


def test_survivors_of_a_started_group_need_no_room_for_all_of_it():
    members = [pod(f"db-{name}", group="g", nodeName=name) for name in ("a1", "a2")]
    found = moves("rack=a", "c1", given=[*RACKS, group("g", "anti-affinity", initialSize=2), *members])
    assert found == {"db-a1": "b1", "db-a2": None}

import os
import pty
import subprocess
import sys

from tests.e2e.harness import EXAMPLES, deployment, group, node, pod
from tests.unit.reports.support import lines, placements, report, required, stowage


def test_json_has_every_pod_in_order_with_its_node_or_reason():
    given = [node("a", cpu=4), pod("first", cpu=3), pod("second", cpu=3, namespace="shop")]
    assert report("simulate", given=given)["pods"] == [
        {"namespace": "default", "name": "first", "node": "a", "reason": None},
        {
            "namespace": "shop",
            "name": "second",
            "node": None,
            "reason": "0/1 nodes are available: 1 AggregateCoreFilter: not enough free CPU",
        },
    ]


def test_exit_status_tells_placed_from_unplaced_from_unreadable():
    assert stowage("simulate", given=[node("a"), pod("web")]).exit_code == 0
    assert stowage("simulate", given=[node("a"), pod("web", cpu=99)]).exit_code == 1
    missing = stowage("simulate", "-f", "no-such.yaml")
    assert (missing.exit_code, missing.stdout) == (2, "")
    assert missing.stderr.startswith("error: no-such.yaml: cannot be read")


def test_text_shows_each_pod_then_why_one_is_left_and_how_to_learn_more(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    assert lines(stowage("simulate", "-f", "quickstart")) == [
        "POD NODE",
        "default/db-0 node-a1",
        "default/db-1 node-b1",
        "default/db-2 Pending",
        "",
        "default/db-2 fits no node:",
        "3 nodes ServerGroupAntiAffinityFilter: server group db (anti-affinity) has a member in this rack",
        "1 node DedicatedCloudFilter: the host is dedicated to other namespaces",
        "",
        "Placed 2 of 3 pods.",
        "What to change: stowage explain default/db-2 -f quickstart",
    ]


def test_many_pods_are_summed_up_by_workload_unless_all_are_asked_for():
    given = [node("a", cpu=100), deployment(pod("web", cpu=1), 300)]
    short = lines(stowage("simulate", given=given))
    assert "Deployment default/web 100 200 a (100)" in short
    assert len(short) < 12
    assert len(lines(stowage("simulate", "--all", given=given))) > 300


def test_a_pod_that_waits_for_a_later_one_is_tried_again():
    front = pod("front", affinity=required("podAffinity", {"app": "api"}))
    api = pod("api", labels={"app": "api"}, annotations={"stowage.dev/same-host": "db"})
    db = pod("db", nodeSelector={"kubernetes.io/hostname": "b"})
    found = placements(given=[node("a"), node("b"), front, api, db])
    assert list(found.items()) == [("front", "b"), ("api", "b"), ("db", "b")]


def test_a_gated_pod_waits_and_takes_no_room():
    given = [node("a", cpu=1), pod("gated", cpu=1, schedulingGates=[{"name": "example.com/quota"}]), pod("web", cpu=1)]
    gated, web = report("simulate", given=given)["pods"]
    assert gated["node"] is None
    assert "example.com/quota" in gated["reason"]
    assert web["node"] == "a"


def test_one_faulty_pod_stops_no_other():
    found = report("simulate", given=[node("a"), pod("lost", group="nope"), pod("web")])["pods"]
    assert [each["node"] for each in found] == [None, "a"]
    assert "ServerGroup 'nope' does not exist" in found[0]["reason"]


def test_simulated_pods_do_not_count_as_starting_for_ever(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("enabled_filters: [IoOpsFilter]\nmax_io_ops_per_host: 2\n")
    assert set(placements("--config", config, given=[node("a"), deployment(pod("web"), 5)]).values()) == {"a"}


def test_another_schedulers_pod_is_placed_by_stowages_rules_with_a_note():
    members = [pod(name, group="db", schedulerName="default-scheduler") for name in ("one", "two")]
    given = [node("a"), group("db", "anti-affinity"), *members]
    found = report("simulate", given=given)
    assert [each["node"] for each in found["pods"]] == ["a", None]
    assert "schedulerName is default-scheduler" in found["notes"][0]

    bound = pod("old", schedulerName="default-scheduler", nodeName="a", annotations={"stowage.dev/claim": "{}"})
    assert report("simulate", given=[*given, bound])["notes"] == []


def test_files_without_nodes_point_to_live():
    result = stowage("simulate", given=[pod("web")])
    assert result.exit_code == 1
    assert "there are no nodes" in result.stdout
    assert "--live" in result.stderr


def test_only_a_terminal_gets_the_progress_bar():
    program = "import stowage_cli.reports.progress as p, stowage_cli.main as m; p._QUIET_SECONDS = -1; m.main()"
    command = [sys.executable, "-c", program, "simulate", "-f", EXAMPLES / "r9-spread-replicas"]
    piped = subprocess.run(command, capture_output=True, check=True)
    assert piped.stderr == b""

    screen, terminal = pty.openpty()
    environment = {"TERM": "xterm", "PATH": os.environ["PATH"]}
    watched = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=environment, check=True)
    os.set_blocking(screen, False)
    shown = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert b"Placing pods" in shown
    assert b"10/10" in shown
    assert watched.stdout == piped.stdout

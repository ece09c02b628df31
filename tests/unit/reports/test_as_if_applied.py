"""Files are judged as the cluster would be once they were applied."""

import os
import subprocess
import sys

from tests.e2e.harness import aggregate, deployment, group, node, pod
from tests.unit.reports.support import owned, placements, report, stowage

TAINT = {"key": "pool", "value": "bank", "effect": "NoSchedule"}


def stored(manifest):
    manifest["metadata"] |= {"uid": f"uid-{manifest['metadata']['name']}", "resourceVersion": "1"}
    return manifest


def of_web(**spec):
    return stored(owned(pod("web-abc-x", labels={"app": "web", "pod-template-hash": "abc"}, **spec), name="web-abc"))


def installed(namespace, text):
    labels = {"app.kubernetes.io/name": "stowage", "app.kubernetes.io/component": "config"}
    metadata = {"name": "stowage-config", "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"config.yaml": text}}


def test_an_aggregates_labels_and_taints_count():
    wants = {"aggregate.stowage.dev/bank": "true", "zone": "1"}
    given = [node("a"), aggregate("bank", hosts=["a"], nodeLabels={"zone": "1"}, taints=[TAINT])]
    given += [pod("stranger"), pod("own", nodeSelector=wants, tolerations=[TAINT])]
    assert placements(given=given) == {"stranger": None, "own": "a"}


def test_a_host_that_leaves_an_aggregate_loses_its_taint():
    former = node("a", taints=[TAINT], annotations={"stowage.dev/managed-taints": "pool=bank:NoSchedule"})
    assert placements(given=[former, aggregate("bank", hosts=["b"], taints=[TAINT]), pod("p")]) == {"p": "a"}


def test_explain_judges_the_new_template_of_a_running_workload():
    running = [node("a", cpu=4), of_web(cpu=3, nodeName="a")]
    assert stowage("explain", "deploy/web", given=[*running, deployment(pod("web", cpu=4), 1)]).exit_code == 0
    assert stowage("explain", "deploy/web", given=[*running, deployment(pod("web", cpu=64), 1)]).exit_code == 1


def test_a_corrected_template_replaces_the_pod_that_waits():
    waiting = [node("a", cpu=4), of_web(cpu=64)]
    assert list(placements(given=waiting).values()) == [None]
    assert list(placements(given=[*waiting, deployment(pod("web", cpu=1), 1)]).values()) == ["a"]


def test_a_tenants_config_map_does_not_pass_for_the_installed_one():
    given = [node("a", cpu=4), pod("p", cpu=3), installed("tenant", "cpu_allocation_ratio: 0.5")]
    assert "from namespace tenant" in report("simulate", given=given)["notes"][0]
    assert placements(given=[*given, installed("stowage-system", "cpu_allocation_ratio: 1")]) == {"p": "a"}


def test_a_workload_of_an_unknown_kind_is_not_dropped_in_silence():
    rollout = deployment(pod("web"), 1) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    assert "are not simulated" in report("simulate", given=[node("a"), rollout])["notes"][0]


def test_a_dedicated_spare_host_does_not_hide_a_rollout_deadlock():
    given = [*map(node, "abc"), group("g", "anti-affinity"), deployment(pod("web", group="g"), 2)]
    assert "deadlock" not in stowage("validate", given=given).stdout
    bank = aggregate("bank", hosts=["c"], dedicated={"namespaces": ["bank"]})
    assert "deadlock" in stowage("validate", given=[*given, bank]).stdout


def test_a_claim_is_a_fault_only_outside_a_dump():
    copied = pod("p", annotations={"stowage.dev/claim": "{}"})
    assert "only Stowage may write" in stowage("validate", given=[copied]).stdout
    assert "only Stowage may write" not in stowage("validate", given=[stored(copied)]).stdout


def test_text_that_the_pipe_cannot_encode_is_escaped(tmp_path):
    (tmp_path / "pod.yaml").write_text("{apiVersion: v1, kind: Pod, metadata: {name: 数据}}", encoding="utf-8")
    command = [sys.executable, "-m", "stowage_cli", "validate", "-f", tmp_path]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"\\u6570" in done.stdout

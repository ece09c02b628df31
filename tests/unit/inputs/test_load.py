"""Documents to the objects that a cluster would hold."""

from pathlib import Path
from typing import Any

import msgspec
import pytest
import yaml

from stowage.api.objects import Namespace, Node, Pod
from stowage.api.resources import ServerGroup
from stowage.errors import StowageError
from stowage_cli.inputs import Manifests, load
from tests.unit.inputs.support import node, ours, pod, save, stream, workload


@pytest.fixture
def loaded(tmp_path: Path):
    def load_objects(*objects: dict[str, Any], **options: Any) -> Manifests:
        return load([save(tmp_path, stream(*objects))], **options)

    return load_objects


def only(manifests: Manifests, kind: type) -> Any:
    [found] = (each for each in manifests.objects if type(each) is kind)
    return found


def names(manifests: Manifests) -> list[str]:
    return [each.metadata.name for each in manifests.pending]


def placed(pods: list[Pod]) -> list[Pod]:
    return [msgspec.structs.replace(each, spec=msgspec.structs.replace(each.spec, node_name="a")) for each in pods]


def test_a_hand_written_node_is_ready_and_labelled(loaded) -> None:
    found = only(loaded(node("a")), Node)

    assert found.metadata.labels == {"kubernetes.io/hostname": "a", "kubernetes.io/os": "linux"}
    assert found.status.allocatable == {"cpu": 4, "memory": "8Gi", "pods": 110}
    assert [(each.type, each.status) for each in found.status.conditions] == [("Ready", "True")]


def test_a_node_that_says_it_is_not_ready_stays_so(loaded) -> None:
    found = only(loaded(node("a") | {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}), Node)
    assert [each.status for each in found.status.conditions] == ["False"]


def test_a_label_with_no_value_is_empty_and_other_nulls_are_absent(loaded) -> None:
    found = only(loaded(node("a", worker=None) | {"spec": {"taints": None}}), Node)
    assert found.metadata.labels["worker"] == ""


def test_objects_go_into_the_given_namespace_which_is_then_implied(loaded) -> None:
    manifests = loaded(pod(), namespace="shop")

    assert str(manifests.pending[0]) == "shop/web"
    assert only(manifests, Namespace).metadata.labels == {"kubernetes.io/metadata.name": "shop"}


def test_pods_and_workloads_keep_the_order_of_the_files(loaded) -> None:
    manifests = loaded(
        workload("StatefulSet", "db", replicas=2),
        pod("lone"),
        pod("placed", nodeName="a"),
        workload("Job", "batch", parallelism=3, completions=2),
        workload("Job", "held", suspend=True),
        workload("ReplicaSet", "none", replicas=0),
    )

    assert names(manifests) == ["db-0", "db-1", "lone", "batch-0", "batch-1"]
    assert [manifests.locations["Pod", "default", name].line for name in names(manifests)] == [2, 2, 4, 8, 8]
    assert len({each.metadata.uid for each in manifests.objects}) == len(manifests.objects)


def test_a_generated_name_never_takes_that_of_another_pod(loaded) -> None:
    unnamed = pod() | {"metadata": {"generateName": "run-"}}
    found = names(loaded(workload("Job", "web"), pod("web-0"), workload("ReplicaSet", "web"), unnamed, unnamed))
    assert found == ["web-1", "web-0", "web-2", "run-00000", "run-00001"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet"])
def test_scaling_up_adds_only_the_missing_pods_to_the_same_revision(loaded, kind: str) -> None:
    running = placed(loaded(workload(kind, replicas=2)).pending)

    manifests = loaded(workload(kind, labels={"changed": "yes"}, replicas=3), live=running)

    [added] = manifests.pending
    assert added.metadata.name.endswith("-2")
    assert added.metadata.controller == running[0].metadata.controller
    assert "has 2 of its 3 pods already" in manifests.notes[0]


def test_a_failed_pod_is_replaced(loaded) -> None:
    [failed] = placed(loaded(workload("Deployment")).pending)
    failed.status.phase = "Failed"
    assert len(loaded(workload("Deployment"), live=[failed]).pending) == 1


def test_a_pod_that_already_runs_is_not_placed_again(loaded) -> None:
    manifests = loaded(pod(), live=placed(loaded(pod()).pending))
    assert (manifests.pending, only(manifests, Pod).spec.node_name) == ([], "a")


def test_a_file_updates_a_live_group_which_stays_started(loaded) -> None:
    live = only(loaded(ours("ServerGroup", "db", policy="affinity") | {"status": {"started": True}}), ServerGroup)
    live.metadata.uid = "live"

    found = only(loaded(ours("ServerGroup", "db", policy="anti-affinity"), live=[live]), ServerGroup)

    assert (found.spec.policy, found.status, found.metadata.uid) == ("anti-affinity", {"started": True}, "live")


def test_a_renamed_copy_of_a_dumped_pod_is_another_pod(loaded) -> None:
    stored = {"uid": "1", "resourceVersion": "1"}
    assert len({each.metadata.uid for each in loaded(pod("a", stored), pod("b", stored)).pending}) == 2


def test_other_kinds_and_namesakes_from_other_groups_are_passed_over(loaded) -> None:
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
    manifests = loaded(service, node("a") | {"apiVersion": "longhorn.io/v1beta2"})
    assert (manifests.objects, manifests.notes) == ([], [])


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (pod(affinity={"podantiaffinity": {}}), "Write podAntiAffinity"),
        (pod(priorityClassName="urgent"), "PriorityClass urgent is not among the files"),
        (workload("DaemonSet"), "the pods of DaemonSet web are not simulated"),
        ({"Pulled": "example.com/chart:1"}, "skipped text that is no Kubernetes object"),
        (node("a"), "Node a replaces"),
    ],
)
def test_what_is_ignored_or_assumed_is_noted(loaded, obj: dict, words: str) -> None:
    [note] = loaded(obj, node("a")).notes
    assert words in note


def test_every_unusable_object_is_named_with_its_line(tmp_path: Path) -> None:
    path = save(
        tmp_path,
        """
        apiVersion: v1
        kind: Node
        metadata:
          name: a
          labels:
            country: NO
        ---
        apiVersion: v1
        kind: Pod
        metadata: {name: "web\\e[2J"}
        spec:
          containers:
            - resources: {limits: {memory: 4GB}}
        ---
        apiVersion: extensions/v1beta1
        kind: Deployment
        ---
        apiVersion: stowage.dev/v1alpha1
        kind: ServerGroup
        metadata: {name: db}
        spec: {policy: affinity, topologykey: rack}
        """,
    )
    with pytest.raises(StowageError) as caught:
        load([path])

    lines = [line.removeprefix(f"{path}:") for line in str(caught.value).split("\n")]
    assert (
        lines[0] == '6: Node a: metadata.labels.country: it must be text, and NO is read as a boolean. Quote it: "NO".'
    )
    assert lines[1].startswith(r'13: Pod web\x1b[2J: spec.containers[0].resources.limits.memory: "4GB" is no quantity')
    assert lines[2].startswith("15: ") and lines[2].endswith("Write apiVersion: apps/v1.")
    assert lines[3].startswith("21: ") and "Write topologyKey" in lines[3]


def test_files_joined_without_a_separator_are_noticed(tmp_path: Path) -> None:
    notes = load([save(tmp_path, yaml.safe_dump(node("a")) + yaml.safe_dump(node("b")))]).notes
    assert "add a missing --- line" in notes[0]


def test_too_many_replicas_are_refused_before_any_is_made(loaded) -> None:
    with pytest.raises(StowageError, match="more than the limit of 500,000 pods"):
        loaded(workload("Deployment", replicas=2**31 - 1))


@pytest.mark.parametrize(("text", "words"), [("", "holds no objects"), ("Error: no chart", "expected a Kubernetes")])
def test_the_output_of_a_failed_command_is_no_empty_cluster(tmp_path: Path, text: str, words: str) -> None:
    with pytest.raises(StowageError, match=words):
        load([save(tmp_path, text)])


@pytest.mark.parametrize(
    ("name", "text"), [("config.yaml", "cpu_allocation_ratio: 4"), ("nova.conf", "[DEFAULT]\ncpu_allocation_ratio=4")]
)
def test_a_folder_may_hold_the_configuration_and_other_files(tmp_path: Path, name: str, text: str) -> None:
    save(tmp_path, text, name)
    save(tmp_path, stream(pod()))
    save(tmp_path, "apiVersion: v2\nname: chart\n", "Chart.yaml")

    manifests = load([tmp_path])

    assert (names(manifests), manifests.notes, manifests.config().cpu_allocation_ratio) == (["web"], [], 4)


def test_a_dump_brings_its_installed_configuration(loaded) -> None:
    labels = {"app.kubernetes.io/name": "stowage", "app.kubernetes.io/component": "config"}
    installed = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "labels": labels}}
    assert loaded(installed | {"data": {"config.yaml": "size_from: limits"}}).config().size_from == "limits"


def test_two_configurations_need_a_choice(tmp_path: Path) -> None:
    chosen = save(tmp_path, "max_attempts: 1", "a/config.yaml")
    save(tmp_path, "max_attempts: 2", "b/config.yaml")
    manifests = load([tmp_path])

    assert manifests.config([chosen]).max_attempts == 1
    assert manifests.notes == [f"{tmp_path}/b/config.yaml: not used, since --config is given"]
    with pytest.raises(StowageError, match="Choose one with --config"):
        manifests.config()


def test_a_pod_takes_the_preemption_policy_of_its_priority_class(loaded) -> None:
    patient = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "patient"}}
    pods = loaded(patient | {"value": 5, "preemptionPolicy": "Never"}, pod("a", priorityClassName="patient"), pod("b"))
    assert [each.spec.preemption_policy for each in pods.pending] == ["Never", "PreemptLowerPriority"]

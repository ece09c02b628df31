"""Nothing in a folder that was meant as input is dropped in silence."""

import gzip
import json
import random
from pathlib import Path

import pytest
import yaml

from tests.unit.inputs.support import node, pod, save, stowage, stream

POD = yaml.safe_dump(pod("lost"))
OVERLOOKED = {
    "web.yaml.txt": POD,
    "web.yml.j2": POD,
    "web": POD,
    "web.txt": POD.encode("utf-16"),
    "dump.json.gz": gzip.compress(b"{}", mtime=0),
    "dump.jsonl": json.dumps(pod("lost")),
    "02-override.conf": "[DEFAULT]\ncpu_allocation_ratio = 4\n",
    "empty.yaml": "",
    "no-spaces.yaml": "apiVersion:v1\nkind:Pod\n",
    "table.yaml": "NAME   READY   STATUS\nweb    1/1     Running\n",
    "fragment.yaml": "spec:\n  replicas: 4\n",
    "wrapped.json": json.dumps({"result": pod("lost")}),
    "quoted.json": json.dumps(POD),
    "stowage.yaml": "cpu_alocation_ratio: 4\n",
    "server.yaml": "apiVersion: v1\nkind: Server\n",
    "list.json": json.dumps({"apiVersion": "v1", "kind": "List", "Items": [pod("lost")]}),
    "config.yaml": "overcommit: 4\n",
    "values.yaml": "config:\n  cpu_allocation_ratio: 4\n",
}
FOREIGN = {
    "Chart.yaml": "apiVersion: v2\nname: shop\n",
    "values.yaml": "image:\n  tag: latest\n",
    "README.md": POD,
    "web.yaml.bak": POD,
    "nginx.conf": "worker_processes 2;\n",
    "LICENSE": "Some text.\n",
}


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    return save(tmp_path, stream(node("a"), pod()), "in/cluster.yaml").parent


@pytest.mark.parametrize("name", OVERLOOKED)
def test_a_file_that_was_meant_as_input_is_named(folder: Path, name: str) -> None:
    path = save(folder, OVERLOOKED[name], name)

    simulated, validated = stowage("simulate", "-f", folder), stowage("validate", "--strict", "-f", folder)

    assert (simulated.exit_code, validated.exit_code) == (0, 1)
    assert simulated.stderr.startswith(f"note: {path}")
    assert validated.stdout.startswith(f"{path}:1: warning: skipped ")


def test_other_tools_files_are_passed_over(folder: Path) -> None:
    for name, text in FOREIGN.items():
        save(folder, text, name)

    assert stowage("simulate", "-f", folder).stderr == ""
    assert "no problems" in stowage("validate", "-f", folder).stdout


def test_a_linked_folder_or_odd_file_is_noted_unless_it_is_named(folder: Path, tmp_path: Path) -> None:
    (folder / "more").symlink_to(save(tmp_path, POD, "elsewhere/web.yaml").parent)
    odd = save(folder, stream(pod("odd")), "odd.txt")

    assert "more: skipped a link to a folder" in stowage("simulate", "-f", folder).stderr
    assert stowage("simulate", "-f", folder, folder / "more", odd).stderr == ""
    config = save(folder, OVERLOOKED["02-override.conf"], "02-override.conf")
    for command in ("simulate", "validate"):
        output = stowage(command, "-f", folder, "--config", config).output
        assert not [line for line in output.splitlines() if str(config) in line and "skipped a" in line]


def test_a_damaged_manifest_is_read_or_named(folder: Path) -> None:
    chance = random.Random(11)
    for _ in range(60):
        lines = chance.sample(POD.splitlines(), chance.randrange(1, 4))
        text = "\n".join([chance.choice(["kind: Pod", "kind:Pod", "kind = Pod"]), *lines])
        path = save(folder, text, chance.choice(["a.yaml", "a.json"]))
        assert str(path) in stowage("validate", "-f", folder).stdout, text
        path.unlink()


@pytest.mark.parametrize("command", ["simulate", "validate", "audit", "map", "sandbox"])
@pytest.mark.parametrize("name", ["kustomization.yaml", "prod/kustomization.yml", "a/b/Kustomization"])
def test_a_kustomize_tree_is_to_be_piped_in(folder: Path, command: str, name: str) -> None:
    path = save(folder, "resources: [cluster.yaml]\n", name)

    for given in (folder, path):
        result = stowage(command, "-f", given)
        assert result.exit_code == 2
        assert f"`kubectl kustomize {path.parent}`" in result.stderr


def test_a_kustomization_is_known_by_its_content_and_flux_s_is_another_kind() -> None:
    def simulate(group: str):
        kustomization = {"apiVersion": f"{group}/v1", "kind": "Kustomization", "metadata": {"name": "a"}}
        return stowage("simulate", "-f", "-", stdin=stream(node("a"), kustomization))

    assert "kubectl kustomize" in simulate("kustomize.config.k8s.io").stderr
    assert simulate("kustomize.toolkit.fluxcd.io").exit_code == 0

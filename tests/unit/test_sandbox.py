"""What `stowage sandbox` says when it cannot start, and how it gets its binaries."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from stowage.config import parse_config
from stowage_cli.main import main
from stowage_cli.sandbox import binaries, find_binaries
from stowage_cli.sandbox.feature_gates import GATES_VARIABLE, choose_gates
from stowage_cli.sandbox.sandbox import options_of

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv(binaries.VERSION_VARIABLE, raising=False)
    monkeypatch.delenv(binaries.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)


def refusal(*arguments: str | Path) -> str:
    result = CliRunner().invoke(main, ["sandbox", *map(str, arguments)])
    assert result.exit_code == 2, result.output
    return result.stderr


def folder_of(folder: Path, *programs: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for program in programs:
        (folder / program).write_text("#!/bin/sh\necho 'no space left on device'\nexit 3\n")
        (folder / program).chmod(0o755)
    return folder


def test_another_operating_system_is_told_what_to_use_instead(monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setattr(binaries, "sys", type("sys", (), {"platform": "darwin"}))

    assert "install the Helm chart on a kind cluster, or use `stowage simulate`" in refusal()


def test_a_folder_that_lacks_programs_is_named_with_them(tmp_path: Path):
    folder = folder_of(tmp_path, "etcd", "kube-apiserver")

    assert f"{folder} has no executable kube-controller-manager, kube-scheduler" in refusal("--binaries", folder)


def test_a_program_that_dies_at_start_is_shown_with_its_log(tmp_path: Path):
    message = refusal("--binaries", folder_of(tmp_path, *PROGRAMS))

    assert "etcd exited with status 3. Its log ends:\nno space left on device" in message


def test_an_unknown_version_is_refused_with_the_known_ones(monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setenv(binaries.VERSION_VARIABLE, "1.9")

    assert "'1.9' is not one of 1.32, 1.33, 1.34" in refusal()


def test_feature_gates_add_to_those_of_the_environment_and_beat_them(monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setenv(GATES_VARIABLE, "A=true,B=true,")

    assert choose_gates("B=False, C=true") == {"A": True, "B": False, "C": True}


def test_a_malformed_feature_gate_is_named_with_its_place(monkeypatch: pytest.MonkeyPatch, tmp_path: Path):
    folder = folder_of(tmp_path, *PROGRAMS)

    assert "--feature-gates: 'B' is not NAME=true" in refusal("--binaries", folder, "--feature-gates=A=true,B")
    monkeypatch.setenv(GATES_VARIABLE, "A=yes")
    assert f"${GATES_VARIABLE}: 'A=yes' is not NAME=true" in refusal("--binaries", folder)


def test_without_the_extra_it_says_what_to_install(monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setitem(sys.modules, "rattler", None)

    assert "install the `sandbox` extra" in refusal()


def test_a_bad_configuration_stops_it_before_any_download(tmp_path: Path):
    (tmp_path / "config.yaml").write_text("cpu_allocation_ratio: lots\n")

    assert "config.yaml:1: cpu_allocation_ratio" in refusal("-f", tmp_path)
    assert not (tmp_path / "cache").exists()


def test_concurrent_first_uses_download_once_and_all_get_the_whole(monkeypatch: pytest.MonkeyPatch):
    downloads = []

    async def install(title: str, specs: list[str], prefix: Path) -> None:
        downloads.append(title)
        for program in PROGRAMS:
            folder_of(prefix / "bin", program)
            await asyncio.sleep(0.02)

    monkeypatch.setattr(binaries, "_install", install)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(find_binaries, ["1.33"] * 4))) == 1
    assert downloads == ["Kubernetes 1.33"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "pci_aliases: {a100: {resource: nvidia.com/gpu, nodeSelector: {model: A100}}, nic: {resource: intel.com/vf}}",
        "[DEFAULT]\ncpu_allocation_ratio=4\ntransport_url=rabbit://nova:hunter2@mq\n"
        "[filter_scheduler]\nenabled_filters=RamFilter,ComputeFilter\n",
    ],
)
def test_the_published_configuration_means_the_same_and_holds_no_password(text: str):
    config = parse_config(text)

    published = yaml.safe_dump(options_of(config))

    assert parse_config(published) == config
    assert "hunter2" not in published

"""The benchmark's quick mode. It shows that every section still works, and nothing about speed."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench.targets import targets


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_quick_benchmark_has_a_figure_for_every_target_but_novas(tmp_path):
    command = [sys.executable, "-m", "bench", "--quick", f"--output={tmp_path}"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "results.json").read_text())["figures"]
    assert [target.title for target in targets(figures) if not target.values(figures)] == ["decision: Nova / Stowage"]
    assert "not measured" in done.stdout
    assert ElementTree.parse(tmp_path / "throughput.svg").findall(".//{*}rect")[1:]

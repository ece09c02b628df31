"""One release's folder: its frozen inputs, its record, and today's commands run on those inputs."""

import json
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from stowage_cli.main import main

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/record"))
# The stored holds run out a minute after this.
NOW = 1_800_000_000.0


@contextmanager
def inside(release):
    """Work in the release's folder, at a fixed time, with its plug-ins installed."""
    plugins = release / "plugins"
    modules = [file.stem for file in plugins.glob("*.py")]
    with tempfile.TemporaryDirectory() as site, chdir(release), mock.patch("time.time", lambda: NOW):
        package = Path(site, "released-1.0.dist-info")
        package.mkdir()
        (package / "METADATA").write_text("Name: released\nVersion: 1.0\n")
        (package / "entry_points.txt").write_text((plugins / "entry_points.txt").read_text())
        # Today's example plug-in has the same module name as the frozen one.
        _forget(modules)
        try:
            with mock.patch("sys.path", [site, str(plugins), *sys.path]):
                yield
        finally:
            _forget(modules)


def _forget(modules):
    for name in modules:
        sys.modules.pop(name, None)


def stowage(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def explain(pod, config, pods="plugin-pods.yaml", output="json"):
    result = stowage(f"explain {pod} --alone --config {config} -o {output} -f resources.yaml cluster.yaml {pods}")
    assert result.exit_code in (0, 1), result.stderr
    return json.loads(result.stdout) if output == "json" else result.stdout


def recorded(release, name):
    return set((release / "record" / f"{name}.txt").read_text().splitlines())


def leaves(value, path=""):
    """A line for each value in nested maps."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}" if path else key)
    else:
        yield f"{path} = {json.dumps(value)}"


def shape(value, path="$"):
    """A line for each key of a JSON document, and one for each type that it has other than null."""
    yield path
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from shape(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from shape(inner, f"{path}[]")
    elif value is not None:
        yield f"{path} is {'number' if type(value) in (int, float) else type(value).__name__}"

"""Small manifests as text, since reading text is what is under test."""

import json
from pathlib import Path
from textwrap import dedent
from typing import Any

from click.testing import CliRunner, Result

from stowage_cli.main import main

OPENSTACK = Path(__file__).parent / "openstack"
EXAMPLES = Path(__file__).parents[3] / "examples"
CONTAINERS = [{"name": "main", "image": "pause"}]


def save(folder: Path, content: str | bytes, name: str = "input.yaml") -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
    return path


def stowage(*arguments: str | Path, stdin: str | bytes | None = None) -> Result:
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def stream(*objects: dict[str, Any]) -> str:
    return "".join(f"---\n{json.dumps(each)}\n" for each in objects)


def node(name: str, **labels: str) -> dict[str, Any]:
    status = {"capacity": {"cpu": 4, "memory": "8Gi"}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}


def pod(name: str = "web", metadata: dict[str, Any] | None = None, **spec: Any) -> dict[str, Any]:
    spec = {"schedulerName": "stowage", "containers": CONTAINERS, **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **(metadata or {})}, "spec": spec}


def workload(
    kind: str, name: str = "web", labels: dict[str, str] | None = None, pod_spec: dict | None = None, **spec: Any
) -> dict[str, Any]:
    template = {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": pod(**(pod_spec or {}))["spec"]}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": {"app": name}}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": {"template": template, **spec}}


def ours(kind: str, name: str, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": "stowage.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}

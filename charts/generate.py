"""`make manifests`: writes the files that repeat what the code or the chart says. A test fails when they are stale."""

import json
import subprocess
from pathlib import Path
from typing import Any

import yaml

from stowage import __version__
from stowage.api.crds import crd_documents
from stowage.config import Option
from stowage.config.model import builtin_options
from stowage.config.rules import FILTERS, WEIGHERS
from stowage.errors import StowageError
from stowage_cli.sandbox.binaries import find_binaries
from stowage_cli.scheduler_config import ClientTls, scheduler_config

Object = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "charts" / "stowage"
DEPLOY = ROOT / "deploy"
NAMESPACE = "stowage-system"
KUBE_VERSION = "1.34.3"

_HEADER = "# Written by `make manifests`. Do not edit.\n"
_SKEW = """\
# kube-scheduler must have the API server's minor version, or the one before it. A newer one may never become ready.
# In an overlay, set its tag to your cluster's version, which `kubectl version` shows.
"""
_HELM_LABELS = ("app.kubernetes.io/managed-by", "app.kubernetes.io/instance")


def helm(*arguments: str, values: Object | None = None) -> str:
    command = [find_binaries()["helm"], *arguments, *([] if values is None else ["--values=-"])]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if result.returncode:
        raise StowageError(f"helm {arguments[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def render(values: Object | None = None, *, kube_version: str = KUBE_VERSION, mutating: str = "") -> list[Object]:
    """`mutating` is the version in which the cluster serves MutatingAdmissionPolicy."""
    options = [f"--namespace={NAMESPACE}", f"--kube-version={kube_version}"]
    if mutating:
        options.append(f"--api-versions=admissionregistration.k8s.io/{mutating}/MutatingAdmissionPolicy")
    text = helm("template", "stowage", str(CHART), *options, values=values)
    return [each for each in yaml.load_all(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if each]


def chart_files() -> dict[Path, str]:
    """The parts of the chart that follow the code."""
    schema_file = CHART / "values.schema.json"
    schema = json.loads(schema_file.read_text())
    schema["properties"]["config"] = _config_schema()
    return {schema_file: json.dumps(schema, indent=2) + "\n", **_crd_files(CHART / "files" / "crds")}


def deploy_files() -> dict[Path, str]:
    """The chart's defaults as plain manifests, and configurations for a scheduler that the extender attaches to."""
    crds = _crd_files(DEPLOY / "crds")
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": restricted}}
    objects = [_without_helm(each) for each in render({"crds": {"install": False}})]
    # Helm's versions differ in their order. What pods refer to comes before them.
    objects.sort(key=lambda each: (each["kind"] == "Deployment", each["kind"], each["metadata"]["name"]))
    kustomization = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": [*(path.relative_to(DEPLOY).as_posix() for path in crds), "stowage.yaml"],
        "images": [
            {"name": "localhost/stowage", "newTag": __version__},
            {"name": "registry.k8s.io/kube-scheduler", "newTag": f"v{KUBE_VERSION}"},
        ],
    }
    return {
        **crds,
        DEPLOY / "stowage.yaml": _dump(namespace, *objects),
        DEPLOY / "kustomization.yaml": _dump(kustomization, note=_SKEW),
        **_mutating_component("v1beta1"),
        **_mutating_component("v1"),
        DEPLOY / "attach" / "opt-in.yaml": _dump(_attached("10.96.0.88", opt_in=True)),
        DEPLOY / "attach" / "all-pods.yaml": _dump(_attached("127.0.0.1", opt_in=False)),
    }


def _mutating_component(version: str) -> dict[Path, str]:
    """What the chart does in addition on a cluster that serves MutatingAdmissionPolicy in that version."""
    policies = [_without_helm(each) for each in render(mutating=version) if each["kind"].startswith("Mutating")]
    patch = [
        {"op": "test", "path": "/spec/variables/0/name", "value": "mutating"},
        {"op": "replace", "path": "/spec/variables/0/expression", "value": "true"},
    ]
    target = {"kind": "ValidatingAdmissionPolicy", "name": "stowage-(required|ignored-keys)"}
    component = {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "resources": ["policy.yaml"],
        "patches": [{"target": target, "patch": yaml.safe_dump(patch)}],
    }
    note = "# The patch ends the warnings about workloads whose pods will now be given to Stowage.\n"
    folder = DEPLOY / "mutating" / version
    return {folder / "policy.yaml": _dump(*policies), folder / "kustomization.yaml": _dump(component, note=note)}


def _attached(host: str, *, opt_in: bool) -> Object:
    folder = "/etc/kubernetes/stowage"
    return scheduler_config(
        extender_url=f"https://{host}:8888",
        kubeconfig="/etc/kubernetes/scheduler.conf",
        scheduler_name="default-scheduler",
        tls=ClientTls(f"{folder}/ca.crt", f"{folder}/client.crt", f"{folder}/client.key", "stowage-extender"),
        opt_in=opt_in,
    )


def _crd_files(folder: Path) -> dict[Path, str]:
    return {folder / f"{crd['spec']['names']['plural']}.yaml": _dump(crd) for crd in crd_documents()}


def _without_helm(obj: Object) -> Object:
    """Drops the labels that claim a release, and the checksums that only Helm would keep true."""
    for metadata in (obj["metadata"], obj.get("spec", {}).get("template", {}).get("metadata", {})):
        for field, prefixes in (("labels", _HELM_LABELS), ("annotations", ("checksum/",))):
            if kept := {key: value for key, value in metadata.pop(field, {}).items() if not key.startswith(prefixes)}:
                metadata[field] = kept
    return obj


def _config_schema() -> Object:
    properties = {name: _schema_of(each) for _, each in sorted(builtin_options().items()) for name in each.names}
    no_plugins = {
        name: {"items": {"enum": sorted(each.known)}} for each in (FILTERS, WEIGHERS) for name in each.option.names
    }
    return {
        "type": "object",
        "properties": properties,
        # The chart cannot know a plug-in's options, so once one is listed, unknown keys are left to Stowage's check.
        "if": {"properties": no_plugins},
        "then": {"additionalProperties": False, "properties": dict.fromkeys(properties, True)},
    }


def _schema_of(option: Option[Any]) -> Object:
    """The reader's schema, and null, which leaves the default."""
    schema = {"description": option.help, **option.reader.schema}
    if "enum" in schema:
        return schema | {"enum": [*schema["enum"], None]}
    if schema["type"] == "number":
        # `--set` passes a fraction as text, which Stowage reads just as well.
        return schema | {"type": ["number", "null", "string"], "pattern": _fraction_pattern(schema)}
    return schema | {"type": [schema["type"], "null"]}


def _fraction_pattern(bounded: Object) -> str:
    if "exclusiveMinimum" in bounded:
        return r"^([1-9][0-9]*\.[0-9]+|0\.[0-9]*[1-9][0-9]*)$"
    return r"^[0-9]+\.[0-9]+$" if "minimum" in bounded else r"^-?[0-9]+\.[0-9]+$"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _dump(*documents: Object, note: str = "") -> str:
    return _HEADER + note + yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=116, allow_unicode=True)


if __name__ == "__main__":
    # In this order, since deploy/ is rendered from the chart.
    for files in (chart_files, deploy_files):
        for path, text in files().items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

"""Kubernetes's feature gates, and the APIs that have to be switched on with them."""

import os
import re

from stowage.errors import StowageError
from stowage_cli.sandbox.binaries import minor_version

GATES_VARIABLE = "STOWAGE_FEATURE_GATES"
# A gate alone does not serve an alpha or beta API. For each minor version that lacks it, the API that a gate needs.
_APIS = {
    "MutatingAdmissionPolicy": {
        **dict.fromkeys((32, 33), "admissionregistration.k8s.io/v1alpha1"),
        **dict.fromkeys((34, 35), "admissionregistration.k8s.io/v1beta1"),
    },
    "DynamicResourceAllocation": dict.fromkeys((32, 33), "resource.k8s.io/v1beta1"),
    "DRADeviceTaints": dict.fromkeys((33, 34), "resource.k8s.io/v1alpha3"),
}


def choose_gates(text: str) -> dict[str, bool]:
    """The gates in the environment, and over them those in `text`. Both read `Name=true,Other=false`."""
    return _parse(os.environ.get(GATES_VARIABLE, ""), f"${GATES_VARIABLE}") | _parse(text, "--feature-gates")


def _parse(text: str, place: str) -> dict[str, bool]:
    gates = {}
    for entry in filter(None, map(str.strip, text.split(","))):
        if not (match := re.fullmatch(r"(\w+)\s*=\s*(true|false)", entry, re.IGNORECASE)):
            raise StowageError(f"{place}: {entry!r} is not NAME=true or NAME=false")
        gates[match[1]] = match[2].lower() == "true"
    return gates


def gate_flags(gates: dict[str, bool]) -> list[str]:
    return [f"--feature-gates={name}={str(on).lower()}" for name, on in gates.items()]


def needed_apis(gates: dict[str, bool], apiserver: str) -> list[str]:
    """Entries of --runtime-config for that kube-apiserver, which refuses to start with an API that it does not know."""
    wanted = [apis for name, apis in _APIS.items() if gates.get(name)]
    if not wanted:
        return []
    minor = minor_version(apiserver)
    return [f"{apis[minor]}=true" for apis in wanted if minor in apis]

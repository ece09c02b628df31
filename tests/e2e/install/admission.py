"""Waiting until the admission policies that have been written are the ones in force."""

from uuid import uuid4

from stowage_cli.sandbox import Client, Object
from tests.e2e.harness import wait_for
from tests.e2e.install.tenants import refusal

_CONFIG_MAPS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}


def wait_in_force(api: Client) -> None:
    """Each kind of policy and binding is reloaded apart, but in the order of its writes. So a mark follows each."""
    mark = uuid4().hex
    if mutates := api.knows("MutatingAdmissionPolicy"):
        patch = f"[JSONPatch{{op: 'replace', path: '/data/mutated', value: '{mark}'}}]"
        mutation = {"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}
        _apply(api, "MutatingAdmissionPolicy", mark, {"mutations": [mutation], "reinvocationPolicy": "Never"}, {})
    denial = {"expression": f"object.data.mutated != '{mark}'", "message": mark}
    _apply(api, "ValidatingAdmissionPolicy", mark, {"validations": [denial]}, {"validationActions": ["Deny"]})

    probe = {"metadata": {"name": "probe", "labels": {"mark": mark}}, "data": {"mutated": "" if mutates else mark}}
    path = "/api/v1/namespaces/default/configmaps"
    wait_for(lambda: mark in refusal(lambda: api.request("POST", path, probe, query={"dryRun": "All"})), "admission")


def _apply(api: Client, kind: str, mark: str, policy: Object, binding: Object) -> None:
    marked = {"objectSelector": {"matchLabels": {"mark": mark}}}
    policy |= {"failurePolicy": "Fail", "matchConstraints": {"resourceRules": [_CONFIG_MAPS]}}
    binding |= {"policyName": "mark", "matchResources": marked}
    common = {"apiVersion": api.items(kind)[0]["apiVersion"], "metadata": {"name": "mark"}}
    api.apply(common | {"kind": kind, "spec": policy})
    api.apply(common | {"kind": f"{kind}Binding", "spec": binding})

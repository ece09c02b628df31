"""Asks the API server what it would store, and stores nothing."""

from typing import Any

from stowage_cli.inputs.catalog import KINDS
from tests.e2e.harness import Cluster


def dry_run(cluster: Cluster, obj: dict[str, Any]) -> dict[str, Any]:
    kind, version = obj["kind"], obj["apiVersion"]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{obj['metadata'].get('namespace', 'default')}" if KINDS[kind].namespaced else ""
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    query = {"dryRun": "All", "fieldValidation": "Strict"}
    return cluster.api.request("POST", f"{root}{scope}/{plural}", obj, query=query)

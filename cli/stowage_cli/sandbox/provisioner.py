"""Provisions make-believe local volumes on the node that the scheduler selected, as a local CSI driver would."""

from stowage.api.keys import HOSTNAME, SELECTED_NODE
from stowage_cli.sandbox.client import Client, Object
from stowage_cli.sandbox.control_loop import after, follow

PROVISIONER = "sandbox.stowage.dev/local"
"""For a WaitForFirstConsumer StorageClass, whose parameter `seconds` says how long a volume takes."""


class Provisioner:
    def __init__(self, api: Client) -> None:
        self._api = api

    def run(self) -> None:
        follow(self._api, "PersistentVolumeClaim", self._sync)

    def _sync(self, claim: Object) -> None:
        annotations = claim["metadata"].get("annotations", {})
        ours = annotations.get("volume.kubernetes.io/storage-provisioner") == PROVISIONER
        if ours and SELECTED_NODE in annotations and "volumeName" not in claim["spec"]:
            storage_class = self._api.get("StorageClass", claim["spec"].get("storageClassName", ""))
            after(storage_class.get("parameters", {}).get("seconds", "0"), self._provision, claim)

    def _provision(self, claim: Object) -> None:
        meta, spec = claim["metadata"], claim["spec"]
        if not self._api.find("PersistentVolumeClaim", meta["name"], meta["namespace"]):
            return
        node = self._api.get("Node", meta["annotations"][SELECTED_NODE])["metadata"]
        hostname = node.get("labels", {}).get(HOSTNAME, node["name"])
        on_that_node = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [hostname]}]}
        volume = {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "claimRef": {key: meta[key] for key in ("namespace", "name", "uid")},
            "local": {"path": f"/volumes/{meta['uid']}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [on_that_node]}},
        }
        name = f"pvc-{meta['uid']}"
        self._api.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume})

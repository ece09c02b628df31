"""A VM, as KubeVirt documents it: its eviction gets 429, and a target pod is made beside the source."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.e2e.harness import Cluster, group, node, pod, wait_for
from tests.e2e.plans.support import budget, move, nodes_of, plan, reaches, running

CREATED_BY = "kubevirt.io/created-by"


@pytest.fixture
def evacuations(stowage: Cluster):
    """The pods for which a real admission webhook has begun a migration. Later evictions are left to the budget."""
    begun, keys = [], stowage.sandbox.keys

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            review["response"] = {"uid": request["uid"], "allowed": request["name"] in begun}
            if request["name"] not in begun:
                review["response"]["status"] = {"code": 429, "message": 'Eviction triggered evacuation of VMI "vm"'}
                if not request["dryRun"]:
                    begun.append(request["name"])
            body = json.dumps(review).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys.certificate, keys.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        webhook = {
            "name": "eviction.kubevirt.example",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(keys.ca.read_bytes()).decode(),
            },
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods/eviction"]}],
        }
        kind = "ValidatingWebhookConfiguration"
        stowage.create(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": kind,
                "metadata": {"name": "vm"},
                "webhooks": [webhook],
            }
        )
        yield begun
        stowage.api.delete(kind, "vm")
        server.shutdown()


def launcher(name):
    apart = {"labelSelector": {"matchLabels": {CREATED_BY: "vm"}}, "topologyKey": "kubernetes.io/hostname"}
    manifest = pod(
        name,
        group="vms",
        labels={"app": "vm", "kubevirt.io": "virt-launcher", CREATED_BY: "vm"},
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
    )
    owner = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "name": "vm", "uid": "vm"}
    manifest["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return manifest


def test_a_vm_migrates_to_its_target_within_its_own_rack(stowage: Cluster, evacuations):
    stowage.given(
        node("a", memory="64Gi", labels={"rack": "1"}),
        node("b", memory="8Gi", labels={"rack": "1"}),
        node("c", labels={"rack": "2"}),
        group("vms", "anti-affinity", topologyKey="rack", memberKey=CREATED_BY),
    )
    stowage.create(launcher("source"), budget("vm", minAvailable=1))
    [source] = running(stowage, "vm")

    stowage.create(plan("vm", [move(source, "b")]))
    reaches(stowage, "vm", "Running", "WaitingForReplacement")
    assert evacuations == ["source"]
    stowage.api.patch("PodDisruptionBudget", "vm", {"spec": {"minAvailable": 2}})
    stowage.create(launcher("target"))
    reaches(stowage, "vm", "Running", "WaitingForTermination")
    assert nodes_of(stowage, "vm") == ["a", "b"]
    stowage.api.patch("Pod", "source", {"status": {"phase": "Succeeded"}}, subresource="status")

    assert reaches(stowage, "vm", "Succeeded")["moved"] == 1
    wait_for(lambda: stowage.metric("operator", "stowage_plan_evictions_total", result="migrating") == 1)

"""The routes of a real extender process. It has no API server, so its answers are those of one that has not synced."""

import http.client
import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from stowage_cli.sandbox import free_port
from tests.e2e.harness import pod, wait_for

_POD = pod("web") | {"metadata": {"name": "web", "namespace": "default", "uid": "u"}}
_CALLS = {
    "/filter": {"Pod": _POD, "NodeNames": ["a"]},
    "/prioritize": {"Pod": _POD, "NodeNames": ["a"]},
    "/bind": {"PodName": "web", "PodNamespace": "default", "PodUID": "u", "Node": "a"},
    "/preempt": {"Pod": _POD, "NodeNameToMetaVictims": {}},
}


def routes():
    api, verbs, health = free_port(), free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        config = {
            "current-context": "none",
            "contexts": [{"name": "none", "context": {"cluster": "none", "user": "none"}}],
            "clusters": [{"name": "none", "cluster": {"server": f"http://127.0.0.1:{api}"}}],
            "users": [{"name": "none", "user": {}}],
        }
        kubeconfig = Path(folder, "kubeconfig")
        kubeconfig.write_text(json.dumps(config))
        flags = ["--kubeconfig", kubeconfig, f"--listen=127.0.0.1:{verbs}", f"--health-listen=127.0.0.1:{health}"]
        with subprocess.Popen([sys.executable, "-m", "stowage_cli", "extender", *flags]) as extender:
            try:
                wait_for(lambda: extender.poll() is not None or _listens(verbs), "the extender to listen")
                for path, body in _CALLS.items():
                    status, reply = _call(verbs, "POST", path, json.dumps(body))
                    yield f"POST {path} answers {status} with {sorted(json.loads(reply))}"
                    yield f"POST {path} answers {_call(verbs, 'POST', path, '{')[0]} to a malformed body"
                for path in ("/healthz", "/readyz", "/metrics"):
                    yield f"GET {path} answers {_call(health, 'GET', path)[0]}"
            finally:
                extender.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _call(port, method, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path, body)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()

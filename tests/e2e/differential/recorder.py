"""An extender that lets nothing be placed and writes down what kube-scheduler's own filters passed."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stowage_cli.sandbox import Object

SCHEDULER = "recorded"


@dataclass
class Recorder:
    url: str = ""
    offered: dict[str, list[str]] = field(default_factory=dict)
    """By pod name. A pod that the built-in filters refused everywhere never appears."""

    def scheduler_config(self) -> Object:
        """The stock scheduler, trying each pod once."""
        extender = {"urlPrefix": self.url, "filterVerb": "filter", "bindVerb": "bind", "nodeCacheCapable": True}
        return {
            "profiles": [{"schedulerName": SCHEDULER}],
            "extenders": [extender | {"httpTimeout": "60s"}],
            "clientConnection": {"qps": 5000, "burst": 5000},
            "podInitialBackoffSeconds": 3600,
            "podMaxBackoffSeconds": 3600,
        }


@contextmanager
def recording(*, refuse_at: str) -> Iterator[Recorder]:
    """Refusing at `bind` rather than at `filter` lets the scheduler score the nodes first."""
    recorder = Recorder()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # The scheduler is killed with connections open.
                super().handle()

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply: Object = {"Error": "only recording"}
            if self.path == "/filter":
                names = request["NodeNames"]
                recorder.offered.setdefault(request["Pod"]["metadata"]["name"], names)
                refusal = {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(names, "only recording")}
                reply = refusal if refuse_at == "filter" else {"NodeNames": names}
            body = json.dumps(reply).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        recorder.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield recorder
        finally:
            server.shutdown()

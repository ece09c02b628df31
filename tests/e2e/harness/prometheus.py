"""A real Prometheus that scrapes the sandbox's extender and operator, and evaluates the chart's alerts."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import yaml

from stowage_cli.sandbox import Sandbox, free_port
from stowage_cli.sandbox.binaries import FOLDER_VARIABLE, installed

VERSION = "2.34.0"


class Prometheus:
    """It is a component of the sandbox, so it ends with the test."""

    def __init__(self, sandbox: Sandbox, rules: Path) -> None:
        self._sandbox = sandbox
        address = f"127.0.0.1:{free_port()}"
        self._url = f"http://{address}"
        # The labels are those that the Prometheus Operator would give.
        targets = [
            {"targets": [urlsplit(sandbox[name].health_url).netloc], "labels": {"pod": name, "namespace": "stowage"}}
            for name in ("extender", "operator")
        ]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "stowage", "static_configs": targets}],
        }
        command = [
            _program(sandbox),
            f"--config.file={sandbox.write('prometheus.yaml', yaml.safe_dump(config))}",
            f"--storage.tsdb.path={sandbox.directory / f'prometheus-{address}'}",
            f"--web.listen-address={address}",
        ]
        sandbox.add("prometheus", command, is_ready=sandbox.probe(f"{self._url}/-/ready")).start()

    def get(self, path: str, **params: str) -> Any:
        """Raises if Prometheus refuses, as it does a query that does not parse."""
        return json.loads(self._sandbox.fetch(f"{self._url}/api/v1/{path}?{urlencode(params)}"))["data"]

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        return [(each["metric"], float(each["value"][1])) for each in self.get("query", query=expression)["result"]]

    def rules(self) -> list[dict[str, Any]]:
        return [rule for group in self.get("rules")["groups"] for rule in group["rules"]]


def _program(sandbox: Sandbox) -> str:
    if os.environ.get(FOLDER_VARIABLE):
        return sandbox.binaries["prometheus"]
    return str(installed(f"Prometheus {VERSION}", [f"prometheus =={VERSION}"]) / "prometheus")

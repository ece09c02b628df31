"""A control plane that a tenant shares with others, and the objects with which the tenant gets in their way."""

import base64
import itertools
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench import objects
from bench.objects import Object
from bench.processes import cpu_seconds, seconds_to_ready, wait_until
from bench.site import PODS, Site
from stowage.api import keys
from stowage.api.kinds import POD
from stowage_cli.sandbox import ApiError, Sandbox

TENANT = "tenant"
_serial = itertools.count()


class Tenancy:
    """The others' pods are in the namespace `default`."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.extender = site.box.start_extender()
        self._namespaces: set[str] = set()
        self.start_scheduler()

    def start_scheduler(self, back_off: int | None = None) -> None:
        """In place of the one that runs."""
        configuration = self.site.box.scheduler_config(self.extender, profile="fast", pod_max_backoff_seconds=back_off)
        self.scheduler = self.site.start_scheduler(configuration)
        seconds_to_ready(self.scheduler)

    def grow(self, nodes: int) -> None:
        self.site.create(map(objects.node, range(self.site.nodes, nodes)))
        self.site.nodes = max(nodes, self.site.nodes)
        self.site.wait_quiet()

    def create(self, documents: list[Object], namespace: str = TENANT) -> None:
        if namespace not in self._namespaces:
            self._namespaces.add(namespace)
            self.site.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        self.site.create(each | {"metadata": each["metadata"] | {"namespace": namespace}} for each in documents)

    def clear(self) -> None:
        for namespace, kind in itertools.product(self._namespaces | {objects.NAMESPACE}, ("Pod", "ServerGroup")):
            self.site.api.delete_all(kind, namespace)
        self.wait_refused(0)

    def wait_refused(self, count: int) -> None:
        wait_until(lambda: self.site.metric(self.extender, "stowage_waiting_pods") == count, f"{count} refused pods")
        self.site.wait_quiet()

    def wait_placed(self, count: int) -> None:
        wait_until(lambda: len(self.site.api.items("Pod", fields="spec.nodeName!=")) == count, f"{count} placed pods")

    def place_others(self, count: int) -> tuple[float, float]:
        """Seconds from creating plain pods until all are bound, and the extender's CPU seconds meanwhile."""
        prefix = f"others{next(_serial)}"
        pods = objects.new_pods("plain", prefix, count)
        with self.site.arrivals(PODS, labelSelector=f"burst={prefix}", fieldSelector="spec.nodeName!=") as bindings:
            started, before = time.perf_counter(), cpu_seconds(self.extender)
            self.site.create(pods)
            *_, last = itertools.islice(bindings, count)
            used = cpu_seconds(self.extender) - before
        self.site.delete_pods(pods)
        return last - started, used

    def wake_another(self) -> float:
        """Seconds from creating the group that a refused pod waits for, until the pod is bound."""
        name, waiting = f"woken{next(_serial)}", self.site.metric(self.extender, "stowage_waiting_pods")
        self.site.create([member(name, 0)])
        self.wait_refused(int(waiting) + 1)
        with self.site.arrivals(PODS, labelSelector=f"app={name}", fieldSelector="spec.nodeName!=") as bindings:
            started = time.perf_counter()
            self.site.create([group(name, "soft-affinity")])
            return next(bindings) - started


def group(name: str, policy: str, **spec: object) -> Object:
    return objects.resource("ServerGroup", name, policy=policy, **spec)


def member(name: str, number: int, affinity: Object | None = None) -> Object:
    return objects.pod(name, number, size=0, labels={keys.SERVER_GROUP: name}, affinity=affinity)


def preferring_nodes(terms: int) -> Object:
    rules = [{"key": keys.HOSTNAME, "operator": "NotIn", "values": [objects.node_name(n)]} for n in range(terms)]
    preferred = [{"weight": 1, "preference": {"matchExpressions": [rule]}} for rule in rules]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}


def avoiding_pods(prefix: str, terms: int) -> Object:
    selectors = [{"matchLabels": {"app": f"{prefix}-{number}"}} for number in range(terms)]
    required = [{"labelSelector": selector, "topologyKey": keys.HOSTNAME} for selector in selectors]
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


@contextmanager
def hanging_webhook(box: Sandbox, namespaces: list[str], pod: str) -> Iterator[None]:
    """Updates to those namespaces' pods go to a server on loopback that never answers. `pod` is one in the first."""

    def hangs() -> bool:
        path, query = POD.path(namespaces[0], pod), {"dryRun": "All", "timeout": "1s"}
        try:
            box.api.request("PATCH", path, {}, query=query, content_type="application/merge-patch+json")
        except ApiError as error:
            return error.status >= 500
        return False

    with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as server:
        url, authority = f"https://127.0.0.1:{server.getsockname()[1]}", base64.b64encode(box.keys.ca.read_bytes())
        selector = {"matchExpressions": [{"key": keys.NAMESPACE_NAME, "operator": "In", "values": namespaces}]}
        webhook = {
            "name": "hangs.example.com",
            "clientConfig": {"url": url, "caBundle": authority.decode()},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}],
            "namespaceSelector": selector,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        kind, version = "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
        box.api.create({"apiVersion": version, "kind": kind, "metadata": {"name": "hangs"}, "webhooks": [webhook]})
        try:
            wait_until(hangs, "the webhook to be called")
            yield
        finally:
            box.api.delete(kind, "hangs")

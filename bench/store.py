"""Writes pods straight into etcd, a hundred times faster than the API server takes them.

One pod of each shape goes through the API server, and the rest are copies of what it stored. To its clients they are
like any other.
"""

import base64
import http.client
import itertools
from collections.abc import Iterable
from typing import Any, Self

import msgspec

from bench import objects
from bench.objects import Resident, Shape
from bench.samples import require
from stowage_cli.sandbox import Sandbox

_APP, _NODE = "app-zzzzzzz", "node-zzzzz"
# etcd's default limit.
_TRANSACTION = 128


class Store:
    """For one thread. A copy in another process has a connection of its own."""

    def __init__(self, address: str, namespace: str, templates: dict[tuple[Shape, bool], bytes]) -> None:
        self._address = address
        self._namespace = namespace
        self._templates = templates
        self._connection = http.client.HTTPConnection(address, timeout=120)

    def __reduce__(self) -> tuple[object, ...]:
        return Store, (self._address, self._namespace, self._templates)

    @classmethod
    def of(cls, box: Sandbox, namespace: str) -> Self:
        """The copies can be in any namespace whose name is as long as this one's."""
        store = cls(box["etcd"].url.removeprefix("http://"), namespace, {})
        for shape, node in itertools.product(objects.SHAPES, ("", _NODE)):
            model = Resident(shape, _APP, 0, node, namespace)
            document = objects.resident_pod(model)
            uid = box.api.create(document)["metadata"]["uid"]
            if node:
                box.api.patch("Pod", model.name, {"status": document["status"]}, namespace, subresource="status")
            stored = base64.b64decode(store._call("range", {"key": _key(model)})["kvs"][0]["value"])
            store._templates[shape, bool(node)] = stored.replace(uid.encode(), model.uid.encode())
            box.api.delete("Pod", model.name, namespace, grace=0)
        return store

    def load(self, residents: Iterable[Resident]) -> None:
        """Only while no API server runs: pods of one transaction share a version, which a watch could not resume at."""
        remaining = iter(residents)
        while some := list(itertools.islice(remaining, _TRANSACTION)):
            self._call("txn", {"success": [{"request_put": self._entry(resident)} for resident in some]})

    def put(self, resident: Resident) -> str:
        """Returns the resourceVersion."""
        return str(self._call("put", self._entry(resident))["header"]["revision"])

    def delete(self, resident: Resident) -> None:
        require(self._call("deleterange", {"key": _key(resident)}).get("deleted"), f"no pod {resident.name} in etcd")

    def close(self) -> None:
        self._connection.close()

    def _entry(self, resident: Resident) -> dict[str, bytes]:
        value = self._templates[resident.shape, bool(resident.node)]
        for old, new in (
            (f"{_APP}-0", resident.name),
            (_APP[1:], resident.app[1:]),
            (_NODE, resident.node),
            (self._namespace, resident.namespace),
        ):
            value = value.replace(old.encode(), new.encode())
        return {"key": _key(resident), "value": value}

    def _call(self, method: str, body: object) -> Any:
        self._connection.request("POST", f"/v3/kv/{method}", msgspec.json.encode(body))
        response = self._connection.getresponse()
        reply = response.read()
        require(response.status == 200, f"etcd refused a {method}: {reply[:200]!r}")
        return msgspec.json.decode(reply)


def _key(resident: Resident) -> bytes:
    return f"/registry/pods/{resident.namespace}/{resident.name}".encode()

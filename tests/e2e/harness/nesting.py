"""An object that the API server accepts and Python's parsers do not, so it is handled through kubectl."""

import json
from contextlib import contextmanager

_DEPTH = 1500


@contextmanager
def nested_deeply(cluster, path, kind, api_version="v1"):
    """Deletes the object afterwards."""
    name = path.rpartition("/")[2]
    entry = {"manager": "odd", "operation": "Update", "apiVersion": api_version, "fieldsType": "FieldsV1"}
    patch = json.dumps({"metadata": {"managedFields": [{**entry, "fieldsV1": "@"}]}})
    patch = patch.replace('"@"', '{"f:a":' * _DEPTH + "{}" + "}" * _DEPTH)
    try:
        cluster.kubectl("patch", kind, name, "--type=merge", "-p", patch)
        assert cluster.kubectl("get", f"--raw={path}").stdout.count('"f:a"') == _DEPTH
        yield
    finally:
        cluster.kubectl("delete", kind, name)

"""Manifests of DRA's objects, for unit and end-to-end tests alike."""

DRIVER = "gpu.example.com"
OF_DRIVER = f'device.driver == "{DRIVER}"'


def _object(kind, name, spec, **metadata):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _selectors(expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def model_is(model):
    return f"device.attributes['{DRIVER}'].model == '{model}'"


def device_class(name="gpu", selector=OF_DRIVER, **spec):
    return _object("DeviceClass", name, {"selectors": _selectors([selector]), **spec})


def gpus(node, *models, generation=1, **device):
    """A ResourceSlice with one device of each of those models. With no node, every node reaches them."""
    devices = [{"name": f"gpu-{n}", "attributes": {"model": {"string": m}}, **device} for n, m in enumerate(models)]
    pool = {"name": node or "fabric", "generation": generation, "resourceSliceCount": 1}
    where = {"nodeName": node} if node else {"allNodes": True}
    spec = {"driver": DRIVER, "pool": pool, "devices": devices, **where}
    return _object("ResourceSlice", f"{pool['name']}-{generation}", spec)


def wants(count=1, *selectors, of="gpu", **more):
    """One request of a claim. A count of None asks for all."""
    amount = {"count": count} if count else {"allocationMode": "All"}
    return {"exactly": {"deviceClassName": of, "selectors": _selectors(selectors), **amount, **more}}


def _claim_spec(requests):
    return {"devices": {"requests": [{"name": f"r{n}", **each} for n, each in enumerate(requests or [wants()])]}}


def claim_template(name, *requests):
    return _object("ResourceClaimTemplate", name, {"spec": _claim_spec(requests)}, namespace="default")


def device_claim(name, *requests, **metadata):
    return _object("ResourceClaim", name, _claim_spec(requests), namespace="default", **metadata)


def from_template(name):
    """Keyword arguments for a pod."""
    return {"resourceClaims": [{"name": "devices", "resourceClaimTemplateName": name}]}


def sharing(name):
    return {"resourceClaims": [{"name": "devices", "resourceClaimName": name}]}

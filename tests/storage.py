"""Manifests for volumes, their claims and their classes. Further keyword arguments go into `spec`."""

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
BY_HAND = "kubernetes.io/no-provisioner"


def storage_class(name, provisioner=BY_HAND, *, waits=True, default=False, allowed=None):
    """`allowed` maps a node label to its values."""
    meta = {"name": name, "annotations": {"storageclass.kubernetes.io/is-default-class": str(default).lower()}}
    rules = [{"key": key, "values": values} for key, values in (allowed or {}).items()]
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": meta,
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer" if waits else "Immediate",
        "allowedTopologies": [{"matchLabelExpressions": rules}] if rules else [],
    }


def volume(name, storage_class="", *, on=None, key=HOST, size=10, labels=None, terms=None, **spec):
    """`on` is the value of the label `key` on the nodes that reach it. Sizes are in Gi."""
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [on]}]}] if on else terms
    spec = {
        "capacity": {"storage": f"{size}Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        **({} if "csi" in spec else {"hostPath": {"path": f"/mnt/{name}"}}),
        **({"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if terms else {}),
        **spec,
    }
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
    }


def claim(name, storage_class=None, *, size=1, annotations=None, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": f"{size}Gi"}}, **spec}
    spec |= {} if storage_class is None else {"storageClassName": storage_class}
    meta = {"name": name, "namespace": "default", "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": meta, "spec": spec}


def bound(name, storage_class="", modes=("ReadWriteOnce",), **more):
    """A volume and its claim, of one name. `more` is for the volume."""
    ref, done = {"namespace": "default", "name": name}, {"pv.kubernetes.io/bind-completed": "yes"}
    return [
        volume(name, storage_class, claimRef=ref, accessModes=list(modes), **more),
        claim(name, storage_class, annotations=done, volumeName=name, accessModes=list(modes)),
    ]


def mounting(*claims):
    """A pod's `volumes`."""
    return [{"name": f"v{n}", "persistentVolumeClaim": {"claimName": name}} for n, name in enumerate(claims)]


def ephemeral(name, storage_class, **more):
    return {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim(name, storage_class, **more)["spec"]}}}

"""What the API server refuses in the parts of a container that decide where it fits."""

from stowage.api.selectors import is_label_key
from stowage_cli.inputs.problems import Field, nearest, show
from stowage_cli.validate.syntax import Problems, check_dns_label, check_range, check_unique

_STANDARD = ("cpu", "memory", "ephemeral-storage")


def check_containers(spec: Field) -> Problems:
    if spec.at("containers").blank:
        yield spec.at("containers").missing("Add at least one container, with a name and an image.")
    containers = [*spec.at("containers").each(), *spec.at("initContainers").each()]
    for container in containers:
        name, image = container.at("name"), container.at("image")
        yield from check_dns_label(name) if name.given else [name.missing("Give the container a name.")]
        if image.blank:
            yield image.missing("Name the container's image.")
        yield from _resources(container.at("resources"))
        for port in container.at("ports").each():
            yield from _port(port, spec.at("hostNetwork").value is True)
    yield from check_unique([(name, name.text) for each in containers if (name := each.at("name")).text], "name")
    ports = [port for container in spec.at("containers").each() for port in container.at("ports").each()]
    bindings = [
        (port, (port.at("hostIP").text, port.at("protocol").text or "TCP", port.at("hostPort").number))
        for port in ports
        if port.at("hostPort").number
    ]
    yield from check_unique(bindings, "hostPort")
    yield from _resources(spec.at("resources"))


def check_amounts(amounts: Field) -> Problems:
    for name, amount in amounts.entries():
        millis = amount.millis or 0
        if millis < 0:
            yield amount.error("invalid-value", f"{show(amount.value)} is negative", "Use zero or more.")
        elif millis % 1000 and (_is_extended(name) or name == "pods"):
            yield amount.error("invalid-value", f"{name} cannot be split", "Use a whole number.")
        elif name in ("memory", "ephemeral-storage") and 0 < millis < 10**9 and amount.text[-1:] in "m0123456789":
            unit = "thousandths of a byte" if amount.text.endswith("m") else "bytes"
            number = str(amount.value).removesuffix("m")
            yield amount.warning(
                "tiny-quantity", f"{amount.value} is counted in {unit}", f"Write {number}Mi or {number}Gi."
            )


def _resources(resources: Field) -> Problems:
    requests, limits = resources.at("requests"), resources.at("limits")
    entries = [*requests.entries(), *limits.entries()]
    yield from check_amounts(requests)
    yield from check_amounts(limits)
    for name, amount in entries:
        if not is_label_key(name) or not ("/" in name or name in _STANDARD or name.startswith("hugepages-")):
            near = nearest(name, _STANDARD)
            fix = f"Use {', '.join(_STANDARD)}, or a name with a domain such as nvidia.com/gpu."
            yield amount.error("invalid-value", f"there is no resource {show(name)}", f"Write {near}." if near else fix)
        elif name.startswith("hugepages-") and not any(other in ("cpu", "memory") for other, _ in entries):
            yield amount.error("invalid-value", "huge pages need cpu or memory beside them", "Request one of those.")
    for name, request in requests.entries():
        asked, limit = request.millis, limits.at(name).millis
        if asked is None:
            continue
        if (_is_extended(name) or name.startswith("hugepages-")) and asked != limit:
            yield request.error("invalid-value", f"{name} cannot be overcommitted", "Set an equal limit.")
        elif limit is not None and asked > limit:
            message = f"the request {request.value} exceeds the limit {limits.at(name).value}"
            yield request.error("invalid-value", message, "Lower the request or raise the limit.")


def _port(port: Field, host_network: bool) -> Problems:
    inside, outside = port.at("containerPort"), port.at("hostPort")
    yield from check_range(inside, 1, 65535, required=True)
    yield from check_range(outside, 0, 65535)
    yield from () if port.at("protocol").blank else port.at("protocol").one_of(("TCP", "UDP", "SCTP"))
    if host_network and outside.number and outside.number != inside.number:
        yield outside.error("invalid-value", "with hostNetwork it must equal containerPort", "Remove hostPort.")


def _is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name

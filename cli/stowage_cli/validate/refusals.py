"""What the API server would refuse in an object, beyond its schema."""

import re

import msgspec

from stowage.api.objects import LabelSelector
from stowage.api.selectors import SelectorError, compile_selector
from stowage_cli.inputs.catalog import KINDS
from stowage_cli.inputs.decode import convert
from stowage_cli.inputs.document import Document
from stowage_cli.inputs.problems import Field, show
from stowage_cli.inputs.workloads import CONTROLLER_LABELS
from stowage_cli.validate.affinity import TAINT_EFFECTS, check_affinity, check_spread, check_tolerations
from stowage_cli.validate.containers import check_amounts, check_containers
from stowage_cli.validate.syntax import (
    Problems,
    check_dns_label,
    check_key,
    check_labels,
    check_labels_and_annotations,
    check_name,
    check_range,
    check_selector,
    check_unique,
    check_value,
)

# These names end up in a label of each pod, a CronJob's with a suffix.
_LONGEST_NAMES = {"Job": 63, "CronJob": 52}
_HIGHEST_USER_PRIORITY = 10**9


def check_refusals(document: Document) -> Problems:
    root, kind = Field(document.body), document.kind
    yield from _identity(root.at("metadata"), kind)
    yield from check_labels_and_annotations(root.at("metadata"))
    if (pod_path := KINDS[kind].pod_path) is not None:
        pod = root.at(*pod_path)
        if pod.at("spec").given:
            yield from _pod(pod, document)
        else:
            yield pod.at("spec").missing("Add the pod's spec, with its containers.")
        if pod_path:
            yield from check_labels_and_annotations(pod.at("metadata"))
            yield from _workload(root.at(*pod_path[:-1]), kind)
    elif kind == "Node":
        yield from _node(root)
    elif kind == "PriorityClass" and not document.name.startswith("system-"):
        yield from check_range(root.at("value"), -(2**31), _HIGHEST_USER_PRIORITY)


def _identity(metadata: Field, kind: str) -> Problems:
    name, prefix = metadata.at("name"), metadata.at("generateName")
    check = check_dns_label if kind in ("Namespace", "StatefulSet") else check_name
    if not name.blank:
        yield from check(name)
    elif not prefix.blank:
        yield from check(Field(prefix.text[:58] + "xxxxx", prefix.path))
    else:
        yield name.missing("Add metadata.name.")
    if kind in _LONGEST_NAMES and len(name.text) > _LONGEST_NAMES[kind]:
        yield name.error("invalid-value", f"it has {len(name.text)} characters", f"Use at most {_LONGEST_NAMES[kind]}.")
    if KINDS[kind].namespaced and not metadata.at("namespace").blank:
        yield from check_dns_label(metadata.at("namespace"))


def _pod(pod: Field, document: Document) -> Problems:
    spec, kind = pod.at("spec"), document.kind
    labels = {*pod.at("metadata", "labels").strings, *CONTROLLER_LABELS.get(kind, ())}
    unmerged = set() if document.stored and kind == "Pod" else labels
    yield from check_containers(spec)
    yield from check_labels(spec.at("nodeSelector"))
    yield from check_affinity(spec, unmerged)
    yield from check_spread(spec, unmerged)
    yield from check_tolerations(spec.at("tolerations"))
    for name in map(spec.at, ("nodeName", "priorityClassName", "runtimeClassName")):
        yield from () if name.blank else check_name(name)
    gates = [gate.at("name") for gate in spec.at("schedulingGates").each()]
    for gate in gates:
        yield from check_key(gate) if gate.given else [gate.missing("Name the gate.")]
    yield from check_unique([(gate, gate.text) for gate in gates], "name")
    if gates and spec.at("nodeName").text:
        yield spec.at("nodeName").error("invalid-value", "a gated pod cannot have a node", "Remove it or the gates.")
    if spec.at("preemptionPolicy").given:
        yield from spec.at("preemptionPolicy").one_of(("PreemptLowerPriority", "Never"))
    restart = spec.at("restartPolicy")
    if kind in ("Job", "CronJob"):
        yield from restart.one_of(("Never", "OnFailure"))
    elif not restart.blank:
        yield from restart.one_of(("Always", "OnFailure", "Never") if kind == "Pod" else ["Always"])


def _workload(spec: Field, kind: str) -> Problems:
    for count in ("replicas", "parallelism", "completions"):
        yield from check_range(spec.at(count), 0)
    selector = spec.at("selector")
    yield from check_selector(selector)
    if kind in ("Job", "CronJob"):
        if (
            spec.at("completionMode").text == "Indexed"
            and not spec.at("completions").given
            and spec.at("parallelism").given
        ):
            yield spec.at("completions").missing("An Indexed Job needs its number of completions.")
        return
    labels = spec.at("template", "metadata", "labels")
    if selector.at("matchLabels").blank and selector.at("matchExpressions").blank:
        yield selector.missing("Add selector.matchLabels, with labels that the template has.")
    elif spec.at("template").given and selects(selector, labels.strings) is False:
        yield labels.error("invalid-value", "spec.selector does not match these labels", "Make the two agree.")
    if kind == "Deployment":
        yield from _strategy(spec.at("strategy"))


def selects(selector: Field, labels: dict[str, str]) -> bool | None:
    """Whether the selector matches the labels. None if it is malformed, which has its own finding."""
    try:
        return compile_selector(convert(selector.value, LabelSelector)).matches(labels)
    except (msgspec.ValidationError, SelectorError):
        return None


def _strategy(strategy: Field) -> Problems:
    kind, rolling = strategy.at("type"), strategy.at("rollingUpdate")
    yield from () if kind.blank else kind.one_of(("RollingUpdate", "Recreate"))
    if kind.text == "Recreate" and rolling.given:
        yield rolling.error("invalid-value", "Recreate has no rolling update", "Remove rollingUpdate.")
    surge, unavailable = rolling.at("maxSurge"), rolling.at("maxUnavailable")
    for amount, most in ((surge, 10**9), (unavailable, 100)):
        percent = re.fullmatch(r"([0-9]{1,9})%", amount.text)
        if amount.given and not (
            int(percent[1]) <= most if percent else amount.number is not None and amount.number >= 0
        ):
            fix = 'Write a whole number without quotes, or a percentage such as "25%".'
            yield amount.error("invalid-value", f"{show(amount.value)} is not a number of pods", fix)
    if surge.value in (0, "0%") and unavailable.value in (0, "0%"):
        yield unavailable.error("invalid-value", "it cannot be 0 when maxSurge is 0", "Set maxUnavailable: 1.")


def _node(node: Field) -> Problems:
    taints = list(node.at("spec", "taints").each())
    for taint in taints:
        key = taint.at("key")
        yield from check_key(key) if key.given else [key.missing("Add the taint's key.")]
        yield from check_value(taint.at("value"))
        yield from taint.at("effect").one_of(TAINT_EFFECTS)
    yield from check_unique(
        [(each, (each.at("key").text, each.at("effect").text)) for each in taints], "key and effect"
    )
    yield from check_amounts(node.at("status", "allocatable"))
    yield from check_amounts(node.at("status", "capacity"))

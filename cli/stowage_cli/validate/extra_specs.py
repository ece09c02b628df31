"""Extra specs and image properties, put through the filters themselves on a cluster with no hosts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from stowage.api import keys
from stowage.api.objects import ObjectMeta, Pod
from stowage.api.resources import Flavor, ImageProfile
from stowage.cluster import Cluster
from stowage.config import Config
from stowage.engine.chain import Chain
from stowage.errors import StowageError
from stowage.inventory.request import Request, RequestError
from stowage.inventory.specs.devices import PCI_ALIAS, alias_request
from stowage_cli.inputs.problems import Field, Problem, nearest, show
from stowage_cli.validate.syntax import Problems

_MATCHED_SCOPES = ("capabilities:", "aggregate_instance_extra_specs:")
_NO_SPACE = re.compile(r"\s*(<all-in>|<in>|<or>|s[=!<>]=|s[<>](?!=)|[=!<>]=|=(?![=<>]))(\S.*)", re.DOTALL)
_NO_SUCH_OPERATOR = re.compile(r"\s*(=?[<>])\s*([0-9.]+)\s*")
_COMMON_KEYS = (
    *("hw:numa_nodes", "hw:cpu_policy", "hw:cpu_thread_policy", "hw:mem_page_size", "hw:emulator_threads_policy"),
    *(PCI_ALIAS, "resources:VGPU", "vgpu:type", "local_disk:disk_num", "local_disk:size_gb"),
)


class SpecChecker:
    def __init__(self, config: Config | None, rules: list[Flavor | ImageProfile]) -> None:
        self._config = config
        self._cluster = Cluster(config)
        for each in rules:
            self._cluster.apply(each)
        self._chain = Chain(self._cluster)
        self._flavor_faults: dict[str, set[str]] = {}

    def check_flavor(self, flavor: Flavor) -> Problems:
        # Its extra specs are checked whoever may use it.
        self._cluster.apply(structs.replace(flavor, spec=structs.replace(flavor.spec, namespaces=None)))
        specs = flavor.spec.extra_specs
        for key, problem in self._problems(self._bare({keys.FLAVOR: flavor.metadata.name}), specs):
            yield problem._replace(path=("spec", "extraSpecs", *filter(None, [key])))

    def check_image_profile(self, profile: ImageProfile) -> Problems:
        # Whether the NUMA properties add up depends on the pod, and is checked there.
        own = {key: text for key, text in profile.spec.properties.items() if not re.match("hw_(numa|cpu|mem)_", key)}
        for key, problem in self._problems(replace(self._bare({}), image_properties=own), {}):
            yield problem._replace(path=("spec", "properties", key))

    def check_pod(self, pod: Pod, annotations: Field) -> Problems:
        """Check a pod's extra specs and image properties, leaving out faults that are reported on its Flavor."""
        asked = {key: value for key, value in pod.metadata.annotations.items() if key != keys.AGGREGATE}
        flavor = self._cluster.flavors.get(asked.get(keys.FLAVOR, "").strip())
        size_unknown = flavor is None and asked.pop(keys.FLAVOR, None) is not None
        try:
            request = Request.of(
                Pod(ObjectMeta(namespace=pod.metadata.namespace, annotations=asked), pod.spec), self._cluster
            )
        except StowageError:
            return  # The malformed annotation or rule has a finding of its own.
        inherited = flavor.spec.extra_specs if flavor else {}
        if flavor and flavor.metadata.name not in self._flavor_faults:
            self._flavor_faults[flavor.metadata.name] = {problem.message for problem in self.check_flavor(flavor)}
        known = self._flavor_faults[flavor.metadata.name] if flavor else set()
        own = {key: text for key, text in request.extra_specs.items() if inherited.get(key) != text}
        for key, problem in self._problems(request, own):
            if problem.message in known or (size_unknown and problem.code == "malformed-spec" and key.startswith("hw")):
                continue
            homes = [keys.IMAGE_PROPERTIES] if key in request.image_properties else [keys.EXTRA_SPECS, keys.FLAVOR]
            home = next((name for name in (key, *homes) if annotations.at(name).given), None)
            if home is not None:
                yield problem._replace(path=(*annotations.path, home))

    def missing_filter(self, request: Request) -> str:
        """Why the configuration keeps this pod Pending, if it leaves out a filter that the pod needs."""
        step = self._chain.run(replace(request, extra_specs={}, image_properties={})).error
        return f"{step.filter}: {step.reason}" if step and step.filter not in self._cluster.config.filter_chain else ""

    def _bare(self, annotations: dict[str, str]) -> Request:
        return Request.of(Pod(ObjectMeta(annotations=annotations)), self._cluster)

    def _problems(self, request: Request, own: Mapping[str, str]) -> Iterator[tuple[str, Problem]]:
        """Each faulty key with its problem. `own` are the extra specs written at the place being checked."""
        for key, text in own.items():
            if problem := _operator_problem(key, text) or self._unread(key):
                yield key, problem
        specs, image = dict(request.extra_specs), dict(request.image_properties)
        try:
            aliases = alias_request({PCI_ALIAS: specs.pop(PCI_ALIAS, "")})
        except StowageError as error:
            aliases = {}
            yield PCI_ALIAS, _malformed(str(error))
        for alias in aliases:
            if alias not in self._cluster.config.pci_aliases:
                message = f"the PCI alias {show(alias)} is not in the configuration{'' if self._config else ', if any'}"
                fix = "Map it to an extended resource under pci_aliases, and validate that file alongside."
                yield PCI_ALIAS, Problem((), "unknown-pci-alias", message, fix, "error" if self._config else "warning")
        for each in self._chain.filters:
            # A filter stops at its first fault, so take that key away and ask again.
            while True:
                try:
                    list(each.checks(replace(request, extra_specs=specs, image_properties=image), self._cluster))
                    break
                except StowageError as error:
                    key = error.key if isinstance(error, RequestError) else ""
                    yield key, _malformed(str(error))
                    if specs.pop(key, None) is None and image.pop(key, None) is None:
                        break

    def _unread(self, key: str) -> Problem | None:
        if any(each.reads(key) for each in self._chain.filters):
            return None
        scope, _, rest = key.partition(":")
        near_scope = nearest(f"{scope}:", (*_MATCHED_SCOPES, "trait:"), cutoff=0.85)
        near = near_scope + rest if near_scope else nearest(key, _COMMON_KEYS, cutoff=0.9)
        if near and near != key:
            return Problem((), "unread-spec", f"no filter reads {show(key)}", f"Write {near}.", "warning")
        message = f"no filter reads {show(key)}, so it has no effect on placement"
        return Problem((), "unread-spec", message, "Remove it, unless something else reads it.", "note")


def _operator_problem(key: str, text: str) -> Problem | None:
    if ":" in key and not key.startswith(_MATCHED_SCOPES):
        return None
    message = f"{show(key)} is compared with the text {show(text)}, since"
    if match := _NO_SUCH_OPERATOR.fullmatch(text):
        sign = match[1][-1]
        fix = f'Write "{sign}= {match[2]}"' + ("." if "=" in match[1] else ", with the bound that you mean to include.")
        return Problem((), "spec-operator", f"{message} there is no operator {match[1]}", fix)
    if match := _NO_SPACE.fullmatch(text):
        fix = f"Write {show(f'{match[1]} {match[2]}')}."
        return Problem((), "spec-operator", f"{message} an operator needs a space after it", fix)
    return None


def _malformed(message: str) -> Problem:
    return Problem((), "malformed-spec", message, "Correct or remove it: a pod that has it stays Pending.")

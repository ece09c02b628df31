"""Runs every check on every object. One bad object or file stops no other."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from stowage.analysis.labelling import label_nodes
from stowage.api import kinds
from stowage.api.objects import Object, Pod
from stowage.cluster import Cluster
from stowage.config import Config
from stowage.errors import StowageError
from stowage_cli.inputs.catalog import KINDS, is_known, misnamed, schema_of
from stowage_cli.inputs.decode import convert, decode, is_decoded
from stowage_cli.inputs.defaults import Admission, registered_node
from stowage_cli.inputs.document import Document, InputError, Location, dig
from stowage_cli.inputs.manifest_types import RawNode
from stowage_cli.inputs.problems import Field, Problem, repeated_keys
from stowage_cli.inputs.reader import ConfigText, Stray, no_garbage_collection, read_config, read_manifests
from stowage_cli.inputs.schema import check_schema, without_echoes
from stowage_cli.inputs.sources import find_sources
from stowage_cli.validate.configuration import check_configuration, on_option
from stowage_cli.validate.findings import Finding, Report
from stowage_cli.validate.own_keys import check_own_keys
from stowage_cli.validate.references import References
from stowage_cli.validate.refusals import check_refusals
from stowage_cli.validate.rollout import Rollouts
from stowage_cli.validate.unmeetable import Unmeetable

_RULE_TYPES = {kind.name: kind.type for kind in kinds.OWN}
_SAME_FAULT = ("unknown-key", "matches-nothing")


def validate(
    paths: Iterable[str],
    *,
    config_file: Path | None = None,
    namespace: str = "default",
    schedulers: Sequence[str] = ("stowage",),
) -> Report:
    sources = find_sources(paths)
    validator = Validator(namespace, schedulers)
    report = validator.report
    order = [source.name for source in sources]
    if config_file is not None and not any(
        each.path and each.path.resolve() == config_file.resolve() for each in sources
    ):
        order.insert(0, str(config_file))
    with no_garbage_collection():
        if config_file is not None:
            validator.add_configuration(read_config(config_file), chosen=True)
        for source in sources:
            try:
                for found in read_manifests(source):
                    validator.add(found)
            except InputError as error:
                report.findings.append(Finding.unreadable(error))
        validator.finish()
    if not (report.objects or report.configurations or report.skipped or report.findings):
        raise StowageError("the input holds no objects and no configuration")
    report.files = len(order)
    position = {name: index for index, name in enumerate(order)}
    report.findings = sorted(dict.fromkeys(report.findings), key=lambda each: (position.get(each.file, 0), each.line))
    return report


class Validator:
    def __init__(self, namespace: str = "default", schedulers: Sequence[str] = ("stowage",)) -> None:
        self.report = Report()
        self._namespace = namespace
        self._schedulers = schedulers
        self._defined: dict[tuple[str, str, str], Location | None] = {}
        self._configs: dict[str, Config | None] = {}
        self._config_texts: dict[str, ConfigText] = {}
        self._chosen_config: str | None = None
        self._cluster_objects: list[Object] = []
        # What admission consults, such as LimitRanges.
        self._policies: list[Object] = []
        self._found: dict[tuple[Location, str], list[Problem]] = {}
        # Each with its typed form, which for a workload is one of its pods.
        self._later: list[tuple[Document, Object]] = []

    def add(self, found: Document | ConfigText | Stray) -> None:
        if isinstance(found, ConfigText):
            self.add_configuration(found)
        elif isinstance(found, Stray):
            message, fix = "this is no Kubernetes object, and kubectl would stop at it", "Remove it, or add its kind."
            file, line = found.location
            self.report.findings.append(Finding(file, line or 1, "warning", "not-an-object", message, fix))
        elif is_known(found):
            self.report.objects += 1
            self._object(found)
        elif problem := misnamed(found):
            self.report.objects += 1
            self._report(found, [problem])
        else:
            self.report.skipped += 1
            # Files joined without --- leave only the last kind showing.
            self._report(found, repeated_keys(found) if found.repeats else ())

    def add_configuration(self, found: ConfigText, chosen: bool = False) -> None:
        if found.text == self._chosen_config:
            return
        self._configs[found.text], findings = check_configuration(found)
        self._config_texts[found.text] = found
        self._chosen_config = found.text if chosen else self._chosen_config
        self.report.configurations += 1
        self.report.findings += findings

    def finish(self) -> Report:
        texts = list(self._configs) if self._chosen_config is None else [self._chosen_config]
        config = self._configs[texts[0]] if len(texts) == 1 else None
        cluster = Cluster(config)
        for each in self._cluster_objects:
            with suppress(StowageError):  # A bad quantity, which has its finding.
                cluster.apply(each)
        label_nodes(cluster)
        references = References(cluster, config, self._defined, self._schedulers)
        for document, decoded in self._later:
            with suppress(StowageError):
                self._report(document, references.check(document, decoded))
        self._try_pods(cluster, references, self._config_texts[texts[0]] if config else None)
        return self.report

    def _try_pods(self, cluster: Cluster, references: References, config: ConfigText | None) -> None:
        """The checks that ask the filters. They leave alone an object with an error, and a field with a finding."""
        admission = Admission(self._policies)
        unmeetable, rollouts = Unmeetable(cluster), Rollouts(cluster, admission)
        if cluster.nodes and config:
            self.report.findings += (on_option(config, *each) for each in unmeetable.options())
        for document, decoded in sorted(self._later, key=lambda each: isinstance(each[1], Pod)):
            root, found = Field(document.body), self._found.get((document.location, document.title), [])
            problems: list[Problem] = []
            sound = bool(cluster.nodes) and not any(each.severity == "error" for each in found)
            with suppress(StowageError):
                if not isinstance(decoded, Pod):
                    problems += unmeetable.check(root, decoded) if sound else ()
                elif not decoded.spec.node_name:
                    meta, by_stowage = decoded.metadata, references.by_stowage(decoded)
                    if sound:
                        pod = Pod(meta, admission.admit(decoded.spec, meta.namespace, meta.labels))
                        problems += unmeetable.check_pod(root.at(*KINDS[document.kind].pod_path or ()), pod, by_stowage)
                    if document.kind == "Deployment":
                        problems += rollouts.check(root.at("spec"), decoded, by_stowage)
            told = {each.path for each in found if each.severity == "warning" and each.code in _SAME_FAULT}
            self._report(document, [each for each in problems if each.path not in told])

    def _object(self, document: Document) -> None:
        problems = check_schema(document, schema_of(document.kind))
        sound = not problems
        problems += [*check_refusals(document), *check_own_keys(document)]
        namespace = (document.namespace or self._namespace) if KINDS[document.kind].namespaced else ""
        if document.stored:
            # A manifest may well update what a dump holds.
            self._defined.setdefault((document.kind, namespace, document.name), None)
        elif dig(document.body, "metadata", "name"):
            key = (document.kind, namespace, document.name)
            if self._defined.get(key):
                message = f"it is also defined at {self._defined[key]}, and the later one wins"
                problems.append(Problem(("metadata", "name"), "duplicate-object", message, "Rename one.", "warning"))
            self._defined[key] = document.location
        problems += repeated_keys(document) if document.repeats or not document.stored else ()
        self._report(document, without_echoes(problems))
        with suppress(msgspec.ValidationError):  # The schema has said why.
            self._keep(document, namespace, sound)

    def _keep(self, document: Document, namespace: str, sound: bool) -> None:
        pod_path = KINDS[document.kind].pod_path
        if document.kind == "Node":
            self._cluster_objects.append(registered_node(convert(document.body, RawNode)))
        elif document.kind in _RULE_TYPES and sound:
            decoded = convert(document.body, _RULE_TYPES[document.kind], custom=True)
            decoded.metadata.namespace = namespace
            self._cluster_objects.append(decoded)
            self._later.append((document, decoded))
        elif pod_path is not None:
            pod = convert(dig(document.body, *pod_path), Pod)
            pod.metadata.namespace = namespace
            # In a dump, a placed pod is past checking and an owned object is checked through its owner.
            owned = document.kind != "Pod" and dig(document.body, "metadata", "ownerReferences")
            if not (document.stored and (pod.spec.node_name or owned)):
                self._later.append((document, pod))
        elif sound and is_decoded(document.kind) and (other := decode(document)[0]):
            other.metadata.namespace = namespace
            (self._cluster_objects if document.kind in kinds.BY_NAME else self._policies).append(other)

    def _report(self, document: Document, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.report.findings.append(Finding.of(document, problem))
            self._found.setdefault((document.location, document.title), []).append(problem)

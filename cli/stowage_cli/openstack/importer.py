"""From the client's output to resources that are sure to pass validation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from stowage_cli.inputs.document import Document, InputError, Location
from stowage_cli.inputs.reader import read_documents
from stowage_cli.inputs.scalars import resolve
from stowage_cli.inputs.sources import find_sources
from stowage_cli.openstack.convert import Converter, Resource
from stowage_cli.openstack.records import RecordError, read_records
from stowage_cli.validate.run import Validator


@dataclass
class Imported:
    resources: list[Resource] = field(default_factory=list)
    # What changed on the way, and what could not be imported at all.
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def import_openstack(
    paths: Iterable[str], namespace: str | None = None, projects: Mapping[str, str] | None = None
) -> Imported:
    records = read_records(document for source in find_sources(paths) for document in read_documents(source))
    if records and not any(record.kind for record in records):
        fix = "Save them with `openstack aggregate list --long -f json`, and likewise for flavor and server group."
        raise InputError(records[0].location, "found no aggregate, flavor or server group", fix)
    converter = Converter(records, namespace, projects or {})
    result = Imported()
    for record in records:
        remarks: list[str] = []
        try:
            resource = converter.convert(record, remarks.append)
            remarks += _validated(resource, record.location)
        except RecordError as error:
            result.errors.append(f"{record.location}: {record} is not imported: {error}.")
        else:
            result.resources.append(resource)
            result.warnings += (f"{record.location}: {record}: {remark}." for remark in remarks)
    return result


def _validated(resource: Resource, location: Location) -> list[str]:
    """The warnings. An invalid resource is refused whole, since dropping part of it could loosen a hard rule."""
    validator = Validator()
    validator.add(Document(resource, location))
    remarks = []
    for finding in validator.finish().findings:
        text = f"{finding.field}: {finding.message}. {finding.fix.removesuffix('.')}"
        if finding.severity == "error":
            raise RecordError(text)
        remarks.append(text)
    return remarks


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # PyYAML leaves `1e3` and `y` bare, and kubectl would read them as a number and a boolean.
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if resolve(text) is text else '"')


_Dumper.add_representer(str, _represent_text)


def as_yaml(resources: list[Resource]) -> str:
    return yaml.dump_all(resources, Dumper=_Dumper, sort_keys=False, explicit_start=True, width=120)

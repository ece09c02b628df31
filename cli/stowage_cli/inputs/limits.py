"""The limits on input, and their errors. A dump of 5,000 nodes and 150,000 pods is well inside every limit."""

from typing import Any

from stowage_cli.inputs.document import InputError, Location

FILE_BYTES = 4 * 2**30
# The API server takes no request over 3 MiB. Each item of a List is an object of its own.
OBJECT_CHARACTERS = 16 * 2**20
OBJECT_VALUES = 500_000
DEPTH = 100
# Over a whole file, aliases may stand for OBJECT_VALUES plus this many values for each one written out.
ALIAS_RATIO = 100
# Pods made from workloads, over all the input.
WORKLOAD_PODS = 500_000


def file_too_large(file: str) -> InputError:
    return InputError(Location(file), f"larger than the limit of {FILE_BYTES >> 30} GiB", "Split it up.")


def object_too_large(location: Location) -> InputError:
    limit = f"{OBJECT_CHARACTERS >> 20} MiB or {OBJECT_VALUES:,} values"
    return InputError(location, f"one object exceeds the limit of {limit}", "Separate objects with a --- line.")


def too_deep(location: Location) -> InputError:
    return InputError(location, f"nested deeper than the limit of {DEPTH} levels", "Flatten it.")


def deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(deeper_than(member, depth - 1) for member in members)

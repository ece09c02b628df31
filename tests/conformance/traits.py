"""Compares the traits that Stowage derives from CPU flags with Nova's table, and their names with os-traits."""

import json
import subprocess
from collections.abc import Iterator

from stowage.inventory.cpu_flags import NFD
from stowage.inventory.facts import capability, traits
from tests.builders import engine, node
from tests.unit.filters.helpers import stocked

_ASK = """
import json, os_traits
from nova.virt.libvirt.utils import CPU_TRAITS_MAPPING
print(json.dumps([CPU_TRAITS_MAPPING, os_traits.get_traits()]))
"""
# klauspost/cpuid's names, which NFD publishes. The others are libvirt's in upper case, with no punctuation.
_NFD_NAMES = {
    "3dnow": "AMD3DNOW",
    "abm": "LZCNT",
    "aes": "AESNI",
    "fma": "FMA3",
    "pclmuldq": "CLMUL",
    "sha-ni": "SHA",
    "sse4.1": "SSE4",
}


def _facts(machine) -> tuple[frozenset[str], list[str]]:
    cluster = engine(machine).cluster
    host = cluster.hosts.get("a")
    return traits(host), capability(host, cluster, ("cpu_info", "features"))


def compare_traits(nova_python: str) -> tuple[int, list[str]]:
    """How many flags Nova's table has, and the disagreements."""
    table, standard = json.loads(
        subprocess.run([nova_python, "-Wignore", "-c", _ASK], stdout=subprocess.PIPE, check=True).stdout
    )
    return len(table), list(_problems(table, {name for name in standard if name.startswith("HW_CPU_")}))


def _problems(table: dict, standard: set[str]) -> Iterator[str]:
    def of(*features: str) -> set[str]:
        return {name for each in features for name in ([table[each]] if isinstance(table[each], str) else table[each])}

    for feature in table:
        flag = _NFD_NAMES.get(feature, feature.upper().replace("-", "").replace(".", ""))
        # With SSE2 published, NFD's blacklist is off and no flag is inferred.
        sources = {
            "NFD": node("a", labels={f"{NFD}cpu-cpuid.{name}": "true" for name in (flag, "SSE2")}),
            "an inventory": stocked("a", {"capabilities": {"cpu_info": {"features": [feature, "sse2"]}}}),
        }
        for source, machine in sources.items():
            found, features = _facts(machine)
            if found & standard != of(feature, "sse2") or feature not in features:
                yield f"{feature} from {source}: Nova gives {of(feature, 'sse2')}, and Stowage {found} and {features}"

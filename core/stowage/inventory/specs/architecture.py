"""One spelling for each CPU architecture, since Kubernetes uses Go's names and Nova the kernel's."""

# The extra spec that is short for capabilities:cpu_info:arch.
ARCHITECTURE = "Architecture"

_NOVA_NAMES = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "arm": "armv7l",
    **dict.fromkeys(("386", "i386", "i486", "i586", "x86_32", "x86_32p"), "i686"),
}


def nova_architecture(name: str) -> str:
    name = name.strip().lower()
    return _NOVA_NAMES.get(name, name)

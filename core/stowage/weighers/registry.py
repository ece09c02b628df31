"""From the names in the configuration to weighers."""

from stowage.config import Config
from stowage.config.names import WEIGHER_ENTRY_POINTS
from stowage.filters.plugins import load_plugin
from stowage.weighers.base import Weigher
from stowage.weighers.build_failure import BuildFailureWeigher
from stowage.weighers.load import IoOpsWeigher, NumInstancesWeigher
from stowage.weighers.pci import PCIWeigher
from stowage.weighers.resources import CPUWeigher, DiskWeigher, RAMWeigher

_CLASSES: tuple[type[Weigher], ...] = (
    BuildFailureWeigher,
    CPUWeigher,
    DiskWeigher,
    IoOpsWeigher,
    NumInstancesWeigher,
    PCIWeigher,
    RAMWeigher,
)
WEIGHERS = {each.__name__: each for each in _CLASSES}


def build_weighers(config: Config) -> list[Weigher]:
    """Raises ConfigError for a plug-in that cannot be loaded."""
    return [
        WEIGHERS[name](config) if name in WEIGHERS else load_plugin(WEIGHER_ENTRY_POINTS, name, Weigher, config)  # type: ignore[type-abstract]
        for name in config.weight_classes
    ]

"""Finds the control plane's programs: in a folder that the user names, or in a cache filled from conda-forge."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stowage.errors import StowageError

VERSIONS = ("1.32", "1.33", "1.34")
DEFAULT_VERSION = "1.34"
VERSION_VARIABLE = "STOWAGE_KUBERNETES_VERSION"
FOLDER_VARIABLE = "STOWAGE_SANDBOX_BINARIES"
_REQUIRED = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_WAY_OUT = f"name a folder that holds {', '.join(_REQUIRED)} with --binaries or ${FOLDER_VARIABLE}"


@dataclass(frozen=True)
class Binaries:
    folder: Path

    def __getitem__(self, program: str) -> str:
        """The program's path. A user's folder may leave kubectl and helm to $PATH."""
        found = shutil.which(program, path=self.folder) or (program not in _REQUIRED and shutil.which(program))
        if not found:
            raise StowageError(f"{self.folder} has no executable {program}")
        return found


def minor_version(program: str) -> int:
    """Of one of Kubernetes's servers: 34 for 1.34."""
    printed = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    if not (version := re.search(r"v1\.(\d+)", printed)):
        raise StowageError(f"{program} --version names no version of Kubernetes")
    return int(version[1])


def find_binaries(
    version: str | None = None, folder: Path | None = None, progress: Callable[[str], None] = lambda _: None
) -> Binaries:
    """Downloads them on first use. Arguments beat the environment, and a folder beats a version."""
    if sys.platform != "linux":
        raise StowageError(
            "the sandbox needs Linux, since Kubernetes' servers are built for nothing else. Run it in a Linux VM or "
            "container, install the Helm chart on a kind cluster, or use `stowage simulate`, which needs no cluster"
        )
    if folder is None and version is None and os.environ.get(FOLDER_VARIABLE):
        folder = Path(os.environ[FOLDER_VARIABLE])
    if folder is None:
        folder = _cached(version or os.environ.get(VERSION_VARIABLE) or DEFAULT_VERSION, progress)
    if missing := [program for program in _REQUIRED if not shutil.which(program, path=folder)]:
        raise StowageError(f"{folder} has no executable {', '.join(missing)}")
    return Binaries(folder.resolve())


def _cached(version: str, progress: Callable[[str], None]) -> Path:
    if version not in VERSIONS:
        raise StowageError(f"Kubernetes version {version!r} is not one of {', '.join(VERSIONS)}; or {_WAY_OUT}")
    specs = [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd >=3.4.16", "kubernetes-helm"]
    return installed(f"Kubernetes {version}", specs, progress)


def installed(title: str, specs: Sequence[str], progress: Callable[[str], None] = lambda _: None) -> Path:
    """The folder with the programs of those conda-forge packages. They are downloaded once for each `title`."""
    import fcntl  # Windows has none, and must get as far as the message above.

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stowage"
    prefix = cache / title.lower().replace(" ", "-")
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                progress(f"Downloading {title} from conda-forge into {prefix} (once, about 200 MB)")
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(title, specs, prefix))
                complete.touch()
    except OSError as error:
        raise StowageError(f"cannot write to {cache}: {error.strerror}; set $XDG_CACHE_HOME, or {_WAY_OUT}") from error
    return prefix / "bin"


async def _install(title: str, specs: Sequence[str], prefix: Path) -> None:
    try:
        import rattler
    except ImportError as error:
        raise StowageError(f"downloading needs py-rattler: install the `sandbox` extra, or {_WAY_OUT}") from error
    try:
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no base class.
        raise StowageError(f"cannot get {title} from conda-forge: {error}\nCheck the network, or {_WAY_OUT}") from error

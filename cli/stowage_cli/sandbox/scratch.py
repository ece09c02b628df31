"""A private directory for one sandbox's keys, logs and database, in memory where there is room."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "stowage-sandbox-"
_MEMORY = Path("/dev/shm")
_ROOM = 2 << 30


@contextmanager
def scratch_directory() -> Iterator[Path]:
    in_memory = os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > _ROOM
    parent = _MEMORY if in_memory else Path(tempfile.gettempdir())
    _remove_abandoned(parent)
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with (directory / "lock.new").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The name appears only once the lock is held, so no other sandbox takes this one for abandoned.
        (directory / "lock.new").rename(directory / "lock")
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    """A sandbox that was killed outright leaves its directory, and the kernel frees its lock."""
    for directory in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if directory.lstat().st_uid == os.getuid():
                with (directory / "lock").open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(directory)

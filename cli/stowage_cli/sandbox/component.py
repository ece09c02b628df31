"""One child process of the sandbox, which can be stopped, killed, frozen and started again on the same ports."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Self

from stowage.errors import StowageError

_LAUNCHER = str(Path(__file__).with_name("launcher.py"))
# The kernel's parent-death signal follows the *thread* that forked, so one lasting thread does all forking.
_SPAWNER = ThreadPoolExecutor(1, "sandbox-spawner")


@dataclass(eq=False)
class Component:
    """`command` and `environment` may be changed between runs. Every run appends to the same log."""

    name: str
    command: list[str]
    log_file: Path
    _: KW_ONLY
    is_ready: Callable[[], bool] = lambda: True
    url: str = ""
    health_url: str = ""
    hostname: str = ""
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    _child: subprocess.Popen[bytes] | None = None

    def __post_init__(self) -> None:
        self.health_url = self.health_url or self.url

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def exit_status(self) -> int | None:
        return self._child.poll() if self._child else None

    def start(self, *, wait: bool = True) -> Self:
        if not self.running:
            self._child = _SPAWNER.submit(self._spawn).result()
        return self.wait_ready() if wait else self

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-I", "-S", _LAUNCHER, str(os.getpid()), self.hostname, *self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | self.environment,
                # Ctrl-C reaches only the parent, which then stops its children in order.
                start_new_session=True,
            )

    def wait_ready(self, timeout: float = 120) -> Self:
        deadline = time.monotonic() + timeout
        while not (self.running and self.is_ready()):
            if not self.running:
                raise self.failure(f"exited with status {self.exit_status}")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {timeout:g} s")
            time.sleep(0.05)
        return self

    def failure(self, what: str) -> StowageError:
        return StowageError(f"{self.name} {what}. Its log ends:\n{self.log(last=15)}")

    def stop(self, timeout: float = 10) -> None:
        """SIGTERM, then SIGKILL after `timeout` seconds."""
        if self._child is None:
            return
        self._child.terminate()
        self.resume()
        try:
            self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.wait()

    def restart(self, *, wait: bool = True) -> Self:
        """Kill and start. For a graceful restart, `stop` first."""
        self.kill()
        return self.start(wait=wait)

    def pause(self) -> None:
        if self._child is not None:
            self._child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        if self._child is not None:
            self._child.send_signal(signal.SIGCONT)

    def log(self, *, last: int | None = None, offset: int = 0) -> str:
        """What it wrote after byte `offset`, or the `last` lines of that."""
        if not self.log_file.exists():
            return ""
        with self.log_file.open("rb") as file:
            file.seek(offset)
            text = file.read().decode(errors="replace")
        return text if last is None else "\n".join(text.splitlines()[-last:])

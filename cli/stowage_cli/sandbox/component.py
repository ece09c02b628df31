"""One child process of the sandbox, which can be stopped, killed, frozen and started again on the same ports."""

import os
import queue
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import Self

from stowage.errors import StowageError

_Child = subprocess.Popen[bytes]
_LAUNCHER = str(Path(__file__).with_name("launcher.py"))
_given_ports: set[int] = set()


def free_port() -> int:
    """A loopback port below the ephemeral range, so that no outgoing connection takes it during a restart."""
    for port in random.SystemRandom().sample(range(15000, 32000), 200):
        if port in _given_ports:
            continue
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        _given_ports.add(port)
        return port
    raise StowageError("found no free port on 127.0.0.1")


@cache
def _spawner() -> queue.SimpleQueue[tuple[Callable[[], _Child], Future[_Child]]]:
    """The kernel's parent-death signal follows the *thread* that forked, so one lasting thread does all forking."""
    requests: queue.SimpleQueue[tuple[Callable[[], _Child], Future[_Child]]] = queue.SimpleQueue()

    def serve() -> None:
        while True:
            spawn, result = requests.get()
            try:
                result.set_result(spawn())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=serve, name="sandbox-spawner", daemon=True).start()
    return requests


class Component:
    """`command` and `environment` may be changed between runs. Every run appends to the same log."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        log_file: Path,
        *,
        is_ready: Callable[[], bool] = lambda: True,
        url: str = "",
        health_url: str = "",
        hostname: str = "",
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.command = list(command)
        self.log_file = log_file
        self.is_ready = is_ready
        self.url = url
        self.health_url = health_url or url
        self.hostname = hostname
        self.environment = dict(environment or {})
        self._child: _Child | None = None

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
            result: Future[_Child] = Future()
            _spawner().put((self._spawn, result))
            self._child = result.result()
        return self.wait_ready() if wait else self

    def _spawn(self) -> _Child:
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

"""What the sections of one run share."""

import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.scale import Scale
from bench.site import Site
from stowage_cli.sandbox import Component, Sandbox


@dataclass
class Run:
    scale: Scale
    stack: ExitStack
    nova_python: Path | None = None
    # Where profiles go, if they are wanted.
    profiles: Path | None = None
    # Those of `tenants` to run. With none, all.
    cases: tuple[str, ...] = ()
    # The folder of the public traces, if they are at hand.
    traces: Path | None = None
    _site: Site | None = field(default=None, init=False)

    def site(self, pods: int) -> Site:
        """The one control plane, started when first needed, with that many running pods."""
        if self._site is None:
            self._site = Site(self.stack.enter_context(Sandbox()), self.scale.nodes, self.scale.quiet_seconds)
        self._site.grow(pods)
        return self._site

    @contextmanager
    def profiling(self, component: Component, name: str) -> Iterator[None]:
        if self.profiles is None:
            yield
            return
        file = self.profiles / f"{re.sub(r'[^A-Za-z0-9]+', '-', name)}.folded"
        command = [
            str(Path(sys.executable).with_name("py-spy")),
            "record",
            f"--pid={component.pid}",
            f"--output={file}",
        ]
        with subprocess.Popen(
            [*command, "--format=raw", "--nonblocking", "--rate=200"], stdout=subprocess.DEVNULL
        ) as spy:
            try:
                yield
            finally:
                spy.send_signal(signal.SIGINT)

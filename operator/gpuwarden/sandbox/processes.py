"""Child processes and a scratch folder that never outlive their owner."""

import itertools
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from gpuwarden.errors import GpuwardenError
from gpuwarden.sandbox import reaper

_START_WITHIN = 120
_PORTS = range(10_000, 30_000)


class Processes:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="gpuwarden-sandbox-"))
        # Its own process group also keeps the terminal's Ctrl-C from reaching the servers.
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", reaper.__file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._commands: dict[str, Sequence[str | Path]] = {}

    def start(self, name: str, command: Sequence[str | Path]) -> None:
        self._commands[name] = command
        with self.log_of(name).open("ab") as log:
            self._running[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                env=clean_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._reaper.pid,
            )

    def start_again(self, name: str) -> None:
        self.start(name, self._commands[name])

    def kill(self, name: str) -> None:
        """SIGKILL, since the API server takes a minute to leave politely."""
        if process := self._running.pop(name, None):
            process.kill()
            process.wait()

    def pid_of(self, name: str) -> int:
        return self._running[name].pid

    def log_of(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def check_alive(self) -> None:
        for name, process in list(self._running.items()):
            # Another thread may have killed it on purpose meanwhile.
            if process.poll() is not None and self._running.get(name) is process:
                tail = self.log_of(name).read_text(errors="replace").splitlines()[-8:]
                raise GpuwardenError("\n".join([f"the sandbox's {name} exited:", *tail]))

    def wait_for(self, what: str, ready: Callable[[], object]) -> None:
        deadline, problem = time.monotonic() + _START_WITHIN, ""
        while time.monotonic() < deadline:
            self.check_alive()
            try:
                if ready():
                    return
            except (GpuwardenError, OSError) as error:
                problem = f": {error}"
            time.sleep(0.1)
        raise GpuwardenError(f"{what} was not ready in {_START_WITHIN}s{problem}")

    def close(self) -> None:
        for name in reversed(list(self._running)):
            self.kill(name)
        shutil.rmtree(self.folder, ignore_errors=True)
        self._reaper.kill()
        self._reaper.communicate()


def clean_environment() -> dict[str, str]:
    """Settings meant for a real operator or a real etcd must not reach the sandbox's."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("GPUWARDEN_", "ETCD_"))}


def free_ports(count: int) -> list[int]:
    """From below the ephemeral range, where no outgoing connection takes one in the meantime."""
    ports = (port for port in random.SystemRandom().sample(_PORTS, 500) if _is_free(port))
    return list(itertools.islice(ports, count))


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
